# shellcheck shell=bash
# Sourced by scripts/test isas: installs what RISC-V needs.
need_packages clang-19 binutils-riscv64-linux-gnu libstdc++-12-dev-riscv64-cross googletest
if [[ ${KILN_TEST_BRIEF-} ]]; then # quicker to build; kernels have their own level
  options+=("-DCMAKE_C_FLAGS_RELEASE=-O1 -DNDEBUG" "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG")
else
  options+=(-UCMAKE_C_FLAGS_RELEASE -UCMAKE_CXX_FLAGS_RELEASE)
fi
