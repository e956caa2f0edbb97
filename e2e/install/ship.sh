#!/usr/bin/env bash
# Helm, the compiler for the static binary, and systemd's checker.
# suites: ship
source "$(dirname "$0")/lib.bash"

helm() {
  micromamba create --quiet --yes --prefix "$1/env" --override-channels --channel conda-forge kubernetes-helm=4.2.0
}

debian_package musl-gcc musl-tools
debian_package systemd-analyze systemd
install_once helm helm "$0"
