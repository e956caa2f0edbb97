#!/usr/bin/env bash
# Apache Druid, whose jars include ZooKeeper, and its extensions for basic auth and TLS.
# suites: alerts druid
source "$(dirname "$0")/lib.bash"

maven_lib druid
maven_lib druid-security
debian_package openssl openssl

bridge=$install_dir/druid-bridge/CoordinatorClientModule.java
compile_bridge() {
  javac -proc:none -cp "$e2e_home/druid/lib/*" -d "$1" "$bridge"
  mkdir -p "$1/META-INF/services"
  echo CoordinatorClientModule >"$1/META-INF/services/org.apache.druid.initialization.DruidModule"
}
install_once druid-bridge compile_bridge "$bridge" "$install_dir/poms/druid.xml"
