# shellcheck shell=bash disable=SC2154 # root is set by setup.sh
# Sourced after setup.sh: what the plug-in for ONNX Runtime and the benchmark models need.

onnxruntime_include=$root/build/onnxruntime/include
with_plugin=(-DKILN_BUILD_ONNXRUNTIME=ON -DKILN_ONNXRUNTIME_INCLUDE_DIR="$onnxruntime_include")

# Neither ONNX Runtime's wheel nor Debian has its C headers, but conda-forge does.
need_onnxruntime_headers() {
  [[ -f $onnxruntime_include/onnxruntime_c_api.h ]] && return
  need_conda onnxruntime "onnxruntime-cpp ==1.24.2 *cpu"
  mkdir -p "${onnxruntime_include%/*}"
  ln -sfn ../conda/onnxruntime/include/onnxruntime/core/session "$onnxruntime_include"
}

# What bench/models builds, fetches and runs its models with.
need_model_tools() {
  need_python models "${export_packages[@]}" onnxruntime openvino
}

need_language_tools() {
  need_python language "${export_packages[@]}" onnxruntime "tokenizers>=1,<2"
}

# build_plugin [TARGET...]: the everyday build, with the plug-in switched on.
build_plugin() {
  need_build_tools
  need_onnxruntime_headers
  configure_release "${with_plugin[@]}"
  alone release ninja -C "$root/build/release" kiln_onnxruntime "$@" >&2
}

# stage_binaries FOLDER BUILD STRIP_PROGRAM: python/ with that build's plug-in and program.
stage_binaries() {
  rm -rf "$1"
  cp -r "$root/python" "$1"
  install -Ds --strip-program="$3" "$2/libkiln_onnxruntime.so" -t "$1/kiln/lib"
  install -Ds --strip-program="$3" "$2/bin/kiln" -t "$1/kiln/bin"
}

# stage_python_package FOLDER: python/ with its binaries, ready for PYTHONPATH or for a wheel.
stage_python_package() {
  build_plugin kiln_tool
  stage_binaries "$1" "$root/build/release" strip
  link_shared_library "$1/kiln/lib"
}
