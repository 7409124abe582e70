# shellcheck shell=bash disable=SC2154 # root and with_plugin are set by the libraries
# Sourced by configure_target: installs what Windows needs.
source "$root/scripts/lib/onnxruntime.sh"
need_packages g++-mingw-w64-x86-64-posix wine64 googletest
need_onnxruntime_headers
options+=(-DBUILD_SHARED_LIBS=ON "${with_plugin[@]}" -DKILN_ISAS=)
if [[ ${KILN_TEST_BRIEF-} ]]; then # only the best base level of this CPU
  options+=("-DKILN_ISAS=avx2,f16c,avxvnni")
  ! grep -qw avx512bw /proc/cpuinfo || options+=("-DKILN_ISAS=avx512,avx512vnni,avx512bf16")
fi
[[ -f $root/build/wine/system.reg ]] || alone wine "$root/scripts/run-wine" cmd /c exit &>/dev/null
