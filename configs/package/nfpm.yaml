# For "make packages", which sets the variables and runs nfpm in the repository's root.
name: chute
version: ${VERSION}
release: 1
arch: ${GOARCH}
section: database
priority: optional
maintainer: The chute project
homepage: https://github.com/chute-ingest/chute
description: |-
  Moves Kafka records into a sharded ClickHouse cluster
  chute computes the sharding key of a Distributed table itself, and writes each
  record exactly once to the shard where ClickHouse would have put it.
recommends: [ca-certificates]
overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [/usr/sbin/useradd]
umask: 0o022

scripts:
  preinstall: configs/package/preinstall.sh
  postinstall: configs/package/postinstall.sh
  preremove: configs/package/preremove.sh
  postremove: configs/package/postremove.sh

contents:
  - src: bin/linux-${GOARCH}/chute
    dst: /usr/bin/chute
    expand: true
    file_info: {mode: 0o755}
  - src: configs/systemd/chute.service
    dst: /usr/lib/systemd/system/chute.service
    file_info: &public {mode: 0o644}

  - dst: /etc/chute
    type: dir
    file_info: {mode: 0o750, owner: root, group: chute}
  - src: configs/systemd/chute.yaml
    dst: /etc/chute/chute.yaml
    type: config|noreplace
    file_info: &private {mode: 0o640, owner: root, group: chute}
  - src: configs/systemd/chute.env
    dst: /etc/chute/chute.env
    type: config|noreplace
    file_info: *private

  - {src: bin/completion/bash, dst: /usr/share/bash-completion/completions/chute, file_info: *public}
  - {src: bin/completion/fish, dst: /usr/share/fish/vendor_completions.d/chute.fish, file_info: *public}
  - {src: bin/completion/zsh, dst: /usr/share/zsh/vendor-completions/_chute, file_info: *public, packager: deb}
  - {src: bin/completion/zsh, dst: /usr/share/zsh/site-functions/_chute, file_info: *public, packager: rpm}

  # rpm removes only the folders that a package lists.
  - {dst: /usr/share/doc/chute, type: dir}
  - {dst: /usr/share/doc/chute/docs, type: dir}
  - {dst: /usr/share/doc/chute/configs, type: dir}
  - {src: docs/*.md, dst: /usr/share/doc/chute/docs/, file_info: *public}
  - {src: configs/*.yaml, dst: /usr/share/doc/chute/configs/, file_info: *public}
