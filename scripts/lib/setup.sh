# shellcheck shell=bash disable=SC2034 # the scripts use its variables
# Sourced by every script: installs what is missing, says so, and builds.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
script=$(realpath "$0")
not_checked=77 # a suite's exit status when this machine cannot run it
jinja="jinja2>=3.1,<4"
matplotlib="matplotlib>=3.8,<4"
export_packages=(huggingface_hub numpy onnx safetensors) # for examples/classify/export

# usage [ARGUMENT...]: prints the comment at the top of the script, and fails unless asked for help.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$script"
  [[ ${1-} == --help || ${1-} == -h ]] || exit 2
  exit 0
}

# need_packages PACKAGE...: Debian packages.
need_packages() {
  command -v dpkg-query >/dev/null || return 0 # not Debian: BUILD.md lists what to install
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing Debian packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# need_python NAME REQUIREMENT...: PyPI packages in build/venv/NAME, whose bin folder joins PATH.
need_python() {
  local venv=$root/build/venv/$1
  shift
  if [[ ! -f $venv/requirements || $(<"$venv/requirements") != "$*" ]]; then
    need_packages python3 python3-venv
    echo "Installing Python packages into ${venv#"$root/"}: $*" >&2
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet "$@" >&2
    echo "$*" >"$venv/requirements"
  fi
  PATH=$venv/bin:$PATH
}

need_build_tools() {
  need_packages build-essential cmake ninja-build pkg-config libcpuinfo-dev libpthreadpool-dev \
    libgtest-dev libbenchmark-dev libstb-dev libexif-dev zlib1g-dev
}

need_pytest() {
  need_python test "$jinja" "$matplotlib" "pytest>=8,<9" "${export_packages[@]}"
}

need_judge() {
  need_python judge "pytest>=8,<9" cffi numpy onnx onnxruntime opencv-python-headless pillow
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  cmake -S "$root" -B "$1" -G Ninja --log-level=NOTICE "${@:2}" >&2
}

# build_release TARGET...: the everyday build, in build/release.
build_release() {
  configure "$root/build/release" -DKILN_WERROR=ON
  ninja -C "$root/build/release" "$@" >&2
}

# link_shared_library FOLDER: libkiln.so.0.1 from the everyday build, which compiles nothing again.
link_shared_library() {
  mkdir -p "$1"
  cc -shared -s -o "$1/libkiln.so.0.1" -Wl,-soname,libkiln.so.0.1 -Wl,--no-undefined \
    -Wl,--whole-archive "$root/build/release/libkiln.a" -Wl,--no-whole-archive -lcpuinfo -lm
}

kilngen() {
  need_python kilngen "$jinja"
  PYTHONPATH=$root/tools python -m kilngen "$@"
}
