set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
set(qemu qemu-aarch64 -cpu neoverse-n1)
include("${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake")
