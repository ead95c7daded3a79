#!/bin/sh
set -e
case "$1" in
remove | 0) systemctl daemon-reload 2>/dev/null || true ;;
esac

case "$1" in
purge | 0)
    rmdir /etc/chute 2>/dev/null || true
    # While secrets are left, the ids stay taken: their next owner could read them.
    if [ ! -e /etc/chute ]; then
        userdel chute 2>/dev/null || true
        groupdel chute 2>/dev/null || true
    fi
    ;;
esac
