#!/usr/bin/env bash
# Apache Kafka with its tools.
# suites: alerts commands druid kafka rig storm times
source "$(dirname "$0")/lib.bash"

maven_lib kafka
