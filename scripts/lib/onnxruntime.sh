# shellcheck shell=bash disable=SC2154 # root is set by setup.sh
# Sourced after setup.sh: what the plug-in for ONNX Runtime and the benchmark models need.

onnxruntime_include=$root/build/onnxruntime/include

# Neither ONNX Runtime's wheel nor Debian has its C headers, but conda-forge does.
need_onnxruntime_headers() {
  [[ -f $onnxruntime_include/onnxruntime_c_api.h ]] && return
  local PATH=$PATH scratch=$root/build/onnxruntime/package
  need_python conda "py-rattler>=0.15"
  echo "Unpacking ONNX Runtime's headers into ${onnxruntime_include#"$root/"}" >&2
  rm -rf "$scratch" "$onnxruntime_include"
  python "$root/scripts/lib/conda_package.py" "onnxruntime-cpp ==1.24.2 *cpu" "$scratch"
  mv "$scratch/prefix/include/onnxruntime/core/session" "$onnxruntime_include"
  rm -r "$scratch"
}

# What bench/models builds, fetches and runs its models with.
need_model_tools() {
  need_python models "${export_packages[@]}" onnxruntime openvino
}

# build_plugin [TARGET...]: the everyday build, with the plug-in switched on.
build_plugin() {
  need_build_tools
  need_onnxruntime_headers
  configure "$root/build/release" -DKILN_WERROR=ON -DKILN_BUILD_ONNXRUNTIME=ON \
    -DKILN_ONNXRUNTIME_INCLUDE_DIR="$onnxruntime_include"
  ninja -C "$root/build/release" kiln_onnxruntime "$@" >&2
}

# stage_python_package FOLDER: python/ with its binaries, ready for PYTHONPATH or for a wheel.
stage_python_package() {
  build_plugin kiln_tool
  rm -rf "$1"
  cp -r "$root/python" "$1"
  install -Ds "$root/build/release/libkiln_onnxruntime.so" -t "$1/kiln/lib"
  install -Ds "$root/build/release/bin/kiln" -t "$1/kiln/bin"
}
