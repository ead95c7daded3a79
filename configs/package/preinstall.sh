#!/bin/sh
# The group must exist before its files are unpacked.
set -e
getent group chute >/dev/null || groupadd --system chute
getent passwd chute >/dev/null ||
    useradd --system --gid chute --home-dir /nonexistent --no-create-home --shell /usr/sbin/nologin chute
