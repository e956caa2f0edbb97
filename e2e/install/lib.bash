# Shared by the install scripts, which source it. Each function returns at once when its work is already done.
set -euo pipefail

install_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
e2e_home=${LAG_E2E_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/lag-exporter-e2e}
mkdir -p "$e2e_home"

# debian_package COMMAND PACKAGE... installs the packages unless COMMAND is on the PATH.
debian_package() (
  command -v "$1" >/dev/null && return
  shift
  exec 9>"$e2e_home/apt.lock"
  flock 9
  echo "installing $*"
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  # Debian starts a service as it installs it, unless this file forbids it.
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    trap "$sudo rm -f /usr/sbin/policy-rc.d" EXIT
    printf '#!/bin/sh\nexit 101\n' | $sudo install -m 755 /dev/stdin /usr/sbin/policy-rc.d
  fi
  $sudo apt-get -qq update
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" >/dev/null
)

# install_once NAME FUNCTION INPUT... calls FUNCTION with the empty folder $e2e_home/NAME, unless that folder was
# already built from the same input files. The stamp is written last, so an interrupted install starts again.
install_once() (
  local name=$1 build=$2 target=$e2e_home/$1 stamp
  shift 2
  stamp=$(cat "$@" | sha256sum)
  exec 8>"$target.lock"
  flock 8
  [ "$(cat "$target/stamp" 2>/dev/null)" = "$stamp" ] && return
  echo "installing $name into $target"
  rm -rf "$target"
  mkdir "$target"
  "$build" "$target"
  echo "$stamp" >"$target/stamp"
)

# maven_lib NAME copies the run-time dependencies of poms/NAME.xml to $e2e_home/NAME/lib.
maven_lib() {
  debian_package javac default-jdk-headless
  debian_package mvn maven
  install_once "$1" copy_dependencies "$install_dir/poms/$1.xml"
}

copy_dependencies() {
  mvn --batch-mode --quiet --global-settings "$install_dir/maven-settings.xml" --file "$install_dir/poms/$(basename "$1").xml" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    -DincludeScope=runtime -Dmdep.prependGroupId=true -DoutputDirectory="$1/lib"
}
