"""Runs the ClickHouse server inside a chdb wheel: serve.py LIBRARY ARGUMENT..."""

from __future__ import annotations

import ctypes
import os
import signal
import sys


def serve(library: str, arguments: list[str]) -> int:
    # The library is built for one Python, and the server calls none of that. ctypes
    # would bind every function at once, which only that Python could satisfy.
    loader = ctypes.CDLL(None)
    loader.dlopen.restype = ctypes.c_void_p
    loader.dlerror.restype = ctypes.c_char_p
    handle: int | None = loader.dlopen(library.encode(), os.RTLD_LAZY)
    if not handle:
        sys.exit(loader.dlerror().decode())
    main = ctypes.CDLL(library, handle=handle)["_Z25mainEntryClickHouseServeriPPc"]

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    argv = [word.encode() for word in ("clickhouse-server", *arguments)]
    status: int = main(len(argv), (ctypes.c_char_p * (len(argv) + 1))(*argv, None))
    return status


os._exit(serve(sys.argv[1], sys.argv[2:]))
