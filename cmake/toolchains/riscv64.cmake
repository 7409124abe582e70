set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(triple riscv64-linux-gnu)
set(qemu qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen=256)
include("${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake")

# gcc 12 has no vector intrinsics, so it gives only its libraries.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(KILN_USE_CPUINFO OFF CACHE BOOL "Debian 12 has no cpuinfo for RISC-V")
set(KILN_GTEST_SOURCE /usr/src/googletest/googletest CACHE PATH "From Debian's package googletest")
