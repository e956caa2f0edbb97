#!/usr/bin/env bash
# Debian's Chromium, for the status page.
# suites: commands
source "$(dirname "$0")/lib.bash"

debian_package chromium chromium
