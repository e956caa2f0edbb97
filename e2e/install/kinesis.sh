#!/usr/bin/env bash
# Apache Druid 0.20.0 with its Kinesis extension, the Java 8 that it needs, and kinesalite in the place of Kinesis.
# suites: kinesis
source "$(dirname "$0")/lib.bash"

java8() {
  if ! command -v micromamba >/dev/null; then
    echo "the kinesis suite installs Java 8 with micromamba, which is not on the PATH" >&2
    return 1
  fi
  micromamba create --quiet --yes --prefix "$1/env" --override-channels --channel conda-forge openjdk=8
}

kinesalite() {
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$1" kinesalite@3.3.3
}

debian_package npm npm
install_once java8 java8 "$0"
install_once kinesalite kinesalite "$0"
maven_lib druid-kinesis
