# shellcheck shell=bash
# Sourced by configure_target: installs what WebAssembly needs.
need_packages clang-19 lld-19 llvm-19 wasi-libc libclang-rt-19-dev-wasm32 nodejs \
  libc++-19-dev-wasm32 libc++abi-19-dev-wasm32 googletest
