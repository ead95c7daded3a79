#!/bin/sh
# dpkg passes "configure" and the former version; rpm, how many versions are installed.
set -e
systemctl daemon-reload 2>/dev/null || true # an image that is being built runs no systemd

case "$1:${2:-}" in
configure: | 1:)
    echo "Edit /etc/chute/chute.yaml and /etc/chute/chute.env, then run: systemctl enable --now chute"
    ;;
configure:* | [2-9]:)
    case $(systemctl is-active chute.service 2>/dev/null) in
    active | activating | reloading)
        systemctl restart chute.service || echo "chute has not come back; see: journalctl --unit chute" >&2
        ;;
    esac
    ;;
esac
