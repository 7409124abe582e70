# shellcheck shell=bash
# Sourced after setup.sh: what the toolchain files in cmake/toolchains need.

# need_cross DEBIAN_ARCHITECTURE TRIPLE: its compilers and emulator, and its libraries unpacked into
# build/sysroot/TRIPLE, since Debian cannot install them beside the host's.
need_cross() {
  need_packages "g++-$2" qemu-user
  # shellcheck disable=SC2154
  local sysroot=$root/build/sysroot/$2 package
  [[ -d $sysroot ]] && return
  echo "Unpacking $1 libraries into ${sysroot#"$root/"}" >&2
  local state=$sysroot.apt
  rm -rf "$state"
  mkdir -p "$state"/{lists/partial,cache/archives/partial}
  touch "$state/status"
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
    -o "Dir::Cache=$state/cache" -o "APT::Architecture=$1" -o "APT::Architectures=$1"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  (cd "$state" && "${apt[@]}" download libcpuinfo0 libcpuinfo-dev libgtest-dev >&2)
  for package in "$state"/*.deb; do dpkg -x "$package" "$state/root"; done
  mv "$state/root" "$sysroot"
  rm -rf "$state"
}
