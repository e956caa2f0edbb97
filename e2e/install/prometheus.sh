#!/usr/bin/env bash
# Debian's Prometheus and Alertmanager, with promtool and amtool.
# suites: alerts druid rig ship
source "$(dirname "$0")/lib.bash"

debian_package prometheus prometheus
debian_package promtool promtool
debian_package prometheus-alertmanager prometheus-alertmanager
