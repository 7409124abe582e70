# shellcheck shell=bash
# Sourced by scripts/test isas: installs what WebAssembly needs.
need_packages clang-19 lld-19 llvm-19 wasi-libc libclang-rt-19-dev-wasm32 nodejs
