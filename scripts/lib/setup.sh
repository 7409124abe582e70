# shellcheck shell=bash disable=SC2034 # the scripts use its variables
# Sourced by every script: installs what is missing, says so, and builds.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
script=$(realpath "$0")
not_checked=77 # a suite's exit status when this machine cannot run it
jinja="jinja2>=3.1,<4"
matplotlib="matplotlib>=3.8,<4"
export_packages=(huggingface_hub numpy onnx safetensors) # for examples/classify/export

# Python compiles a module when it is first imported, and keeps the result under build/.
export PYTHONPYCACHEPREFIX=$root/build/cache/python
unset PYTHONDONTWRITEBYTECODE

# usage [ARGUMENT...]: prints the comment at the top of the script, and fails unless asked for help.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$script"
  [[ ${1-} == --help || ${1-} == -h ]] || exit 2
  exit 0
}

# alone NAME COMMAND...: waits for any other command under that name, so that scripts can run side
# by side, as they do in .ci/run.
alone() {
  mkdir -p "$root/build/locks"
  { flock 9 && "${@:2}"; } 9>"$root/build/locks/$1"
}

# missing_packages PACKAGE...: prints those that are not installed.
missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      echo "$package"
  done
}

install_packages() {
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  echo "Installing Debian packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# need_packages PACKAGE...: Debian packages.
need_packages() {
  command -v dpkg-query >/dev/null || return 0 # not Debian: BUILD.md lists what to install
  [[ ! $(missing_packages "$@") ]] || alone apt install_packages "$@"
}

# install_python FOLDER REQUIREMENT...
install_python() {
  [[ ! -f $1/requirements || $(<"$1/requirements") != "${*:2}" ]] || return 0
  need_packages python3 python3-venv
  echo "Installing Python packages into ${1#"$root/"}: ${*:2}" >&2
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --no-compile "${@:2}" >&2 # most modules are never imported
  echo "${*:2}" >"$1/requirements"
}

# need_python NAME REQUIREMENT...: PyPI packages in build/venv/NAME, whose bin folder joins PATH.
need_python() {
  alone "venv-$1" install_python "$root/build/venv/$1" "${@:2}"
  PATH=$root/build/venv/$1/bin:$PATH
}

# install_conda FOLDER SPEC...
install_conda() {
  [[ ! -f $1/specs || $(<"$1/specs") != "${*:2}" ]] || return 0
  local PATH=$PATH
  need_python conda "py-rattler>=0.15"
  echo "Installing conda-forge packages into ${1#"$root/"}: ${*:2}" >&2
  rm -rf "$1"
  python "$root/scripts/lib/conda_package.py" "$1" "$root/build/cache/conda" "${@:2}"
  echo "${*:2}" >"$1/specs"
}

# need_conda NAME SPEC...: what Debian lacks, from conda-forge into build/conda/NAME.
need_conda() {
  alone conda install_conda "$root/build/conda/$1" "${@:2}"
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

# configure_release [CMAKE OPTION...]
# shellcheck disable=SC2120 # other scripts give options
configure_release() {
  alone release configure "$root/build/release" -DKILN_WERROR=ON "$@"
}

# build_release TARGET...: the everyday build, in build/release.
build_release() {
  configure_release
  alone release ninja -C "$root/build/release" "$@" >&2
}

# link_shared_library FOLDER [BUILD COMPILER...]: libkiln.so.0.1 from a build, by default the
# everyday one. It compiles nothing again.
link_shared_library() {
  mkdir -p "$1"
  local compiler=("${@:3}")
  "${compiler[@]:-cc}" -shared -s -o "$1/libkiln.so.0.1" -Wl,-soname,libkiln.so.0.1 -Wl,--no-undefined \
    -Wl,--whole-archive "${2:-$root/build/release}/libkiln.a" -Wl,--no-whole-archive -lcpuinfo -lm
}

kilngen() {
  need_python kilngen "$jinja"
  PYTHONPATH=$root/tools python -m kilngen "$@"
}
