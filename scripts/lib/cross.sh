# shellcheck shell=bash
# Sourced after setup.sh: what the toolchain files in cmake/toolchains need.

# need_cross DEBIAN_ARCHITECTURE TRIPLE: its compilers and emulator, and its libraries unpacked into
# build/sysroot/TRIPLE, since Debian cannot install them beside the host's.
need_cross() {
  need_packages "g++-$2" qemu-user
  alone "sysroot-$2" unpack_sysroot "$@"
}

unpack_sysroot() {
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

# configure_target NAME: installs what it needs, and configures its build. With KILN_TEST_BRIEF a
# cross build compiles all but its vector kernels quickly.
configure_target() {
  if [[ $1 == x86-64 ]]; then
    configure_release
    return
  fi
  local options=("-DKILN_SCALAR_FLAGS=${KILN_TEST_BRIEF:+-O0;-Dalways_inline=unused}") # a target may add more
  options+=("-DCMAKE_C_FLAGS_RELEASE=-O$((${KILN_TEST_BRIEF:-0} ? 1 : 3)) -DNDEBUG")
  # shellcheck disable=SC1090
  source "$root/scripts/targets/$1.sh"
  alone "$1" configure "$root/build/$1" -DKILN_WERROR=ON --no-warn-unused-cli "${options[@]}" \
    --toolchain "$root/cmake/toolchains/$1.cmake"
}
