# Debian's cross compilers for `triple`, with programs run under `qemu`. scripts/test isas unpacks
# cpuinfo and GoogleTest into build/sysroot; KILN_SYSROOT names another folder that has them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triple}-gcc)
set(CMAKE_CXX_COMPILER ${triple}-g++)

get_filename_component(sysroot "${CMAKE_CURRENT_LIST_DIR}/../../build/sysroot/${triple}" ABSOLUTE)
set(KILN_SYSROOT "${sysroot}" CACHE PATH "Holds usr/include and usr/lib of the target's libraries")
list(APPEND CMAKE_FIND_ROOT_PATH "${KILN_SYSROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_CROSSCOMPILING_EMULATOR ${qemu} -L /usr/${triple})
