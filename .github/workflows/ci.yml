name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: 1.27.x
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - name: Allow the user namespaces that sandboxes need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: make lint, make test
        # As root, the tests get a private systemd user manager.
        run: sudo env PATH="$PATH" GOMODCACHE="$(go env GOMODCACHE)" .ci/run

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v5
        with:
          go-version: 1.27.x
      - run: make package MAINTAINER="$GITHUB_REPOSITORY_OWNER <$GITHUB_REPOSITORY_OWNER@users.noreply.github.com>"
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends lintian
      - run: lintian --fail-on error dist/*.deb
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  vm:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    container:
      image: golang:1.27-trixie # the VM's image is built from the host's Debian mirror
      options: --privileged
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends qemu-system-x86 mmdebstrap e2fsprogs
      - run: make test-vm

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, package, vm]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
