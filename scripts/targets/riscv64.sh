# shellcheck shell=bash
# Sourced by scripts/test isas: installs what RISC-V needs.
need_packages clang-19 binutils-riscv64-linux-gnu libstdc++-12-dev-riscv64-cross googletest
options+=("-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG") # GoogleTest builds sooner; tests have their own level
