#!/usr/bin/env bash
# Apache Storm with its Kafka spouts, and the tools that make a network namespace for it.
# suites: storm
source "$(dirname "$0")/lib.bash"

debian_package ip iproute2
maven_lib storm
