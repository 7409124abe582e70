set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triple arm-linux-gnueabihf)
set(qemu qemu-arm -cpu cortex-a9)  # has no fused multiply-add, so using one is caught
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)  # notes on a change in gcc 7
include("${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake")
