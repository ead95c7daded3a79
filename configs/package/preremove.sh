#!/bin/sh
# Both dpkg and rpm also call this for an upgrade, which must leave chute running.
set -e
case "$1" in
remove | 0) systemctl disable --now chute.service 2>/dev/null || true ;;
esac
