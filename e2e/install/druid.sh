#!/usr/bin/env bash
# Apache Druid, whose jars include ZooKeeper, and its extensions for basic auth and TLS.
# suites: alerts commands druid rig
source "$(dirname "$0")/lib.bash"

maven_lib druid
maven_lib druid-security
