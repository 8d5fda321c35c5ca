# Sources are relative to the directory that packaging/build fills.
name: harness
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: ${MAINTAINER}
license: MIT
description: |-
  systemctl for AI agents
  Runs agent CLIs and other terminal programs as systemd user units, with
  restarts, schedules, triggers, resource limits, sandboxes and a ledger of
  runs. Each keeps a terminal that you can attach to.
contents:
  - { src: usr, dst: /usr, type: tree }
  - { src: zsh/site-functions/_harness, dst: /usr/share/zsh/vendor-completions/_harness, packager: deb }
  - { src: zsh/site-functions/_harness, dst: /usr/share/zsh/site-functions/_harness, packager: rpm }
  - { src: zsh/site-functions/_harness, dst: /usr/share/zsh/site-functions/_harness, packager: archlinux }
  - { src: usr/share/doc/harness/copyright, dst: /usr/share/licenses/harness/LICENSE, packager: archlinux }
  - { src: usr/share/doc/harness/copyright, dst: /usr/share/licenses/harness/LICENSE, packager: rpm, type: license }
  - { src: changelog.Debian.gz, dst: /usr/share/doc/harness/changelog.Debian.gz, packager: deb }
  - { src: lintian-overrides, dst: /usr/share/lintian/overrides/harness, packager: deb }
umask: 0o022
scripts:
  postinstall: after-install
  preremove: before-remove
# systemd is no hard dependency: in a container the embedded manager takes its place.
overrides:
  deb:
    recommends: [systemd (>= 252), libpam-systemd, dbus-user-session, git, ca-certificates, tzdata]
  rpm:
    recommends: [systemd >= 252, systemd-pam, git-core, ca-certificates, tzdata]
archlinux:
  packager: ${MAINTAINER}
  scripts:
    postupgrade: after-install
