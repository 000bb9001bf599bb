# The deb and the rpm. `pack` sets the variables, and lays out the files.
name: ${NAME}
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: The Underspan project
homepage: https://github.com/underspan/underspan
license: Apache-2.0 AND (GPL-2.0-only OR BSD-2-Clause)
description: OpenTelemetry Collector that explains slow spans from the kernel
conflicts: ["${OTHER}"]

contents:
  - {src: underspan/underspan, dst: /usr/bin/underspan}
  - {dst: /etc/underspan, type: dir}
  - {src: underspan/config.yaml, dst: /etc/underspan/config.yaml, type: config|noreplace}
  # It is where secrets go, and only systemd reads it.
  - {src: underspan/underspan.conf, dst: /etc/underspan/underspan.conf, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: underspan/underspan.service, dst: /lib/systemd/system/underspan.service, packager: deb}
  - {src: underspan/underspan.service, dst: /usr/lib/systemd/system/underspan.service, packager: rpm}
  - {src: underspan/completions/underspan.bash, dst: /usr/share/bash-completion/completions/underspan}
  - {src: underspan/completions/underspan.fish, dst: /usr/share/fish/vendor_completions.d/underspan.fish}
  - {src: underspan/completions/underspan.zsh, dst: /usr/share/zsh/vendor-completions/_underspan, packager: deb}
  - {src: underspan/completions/underspan.zsh, dst: /usr/share/zsh/site-functions/_underspan, packager: rpm}
  - {src: underspan/LICENSE*, dst: /usr/share/doc/underspan/}

scripts:
  postinstall: scripts/postinstall
  preremove: scripts/preremove
  postremove: scripts/postremove

overrides:
  deb:
    depends: [passwd]
    replaces: ["${OTHER}"]
  rpm:
    depends: [/usr/sbin/useradd]

rpm:
  buildhost: localhost
  compression: zstd
