# Windows on x86-64 with Debian's MinGW, with programs run under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_CURRENT_LIST_DIR}/../../scripts/run-wine")
set(KILN_USE_CPUINFO OFF CACHE BOOL "Debian has no cpuinfo for Windows")
set(KILN_GTEST_SOURCE /usr/src/googletest/googletest CACHE PATH "From Debian's package googletest")
