# Built by `kilngen sweep` around a generated grid, without the operators or the shipped kernels.
cmake_minimum_required(VERSION 3.21)
project(kiln_sweep LANGUAGES C)

cmake_path(SET kiln_SOURCE_DIR NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
include("${kiln_SOURCE_DIR}/cmake/KilnKernels.cmake")
include("${kiln_SOURCE_DIR}/cmake/KilnTarget.cmake")

file(GLOB sources CONFIGURE_DEPENDS "${kiln_SOURCE_DIR}/src/dispatch/*.c"
     "${kiln_SOURCE_DIR}/src/harness/*.c" "${kiln_SOURCE_DIR}/src/support/error.c"
     "${kiln_SOURCE_DIR}/src/support/memory.c" "${kiln_SOURCE_DIR}/src/support/sized.c"
     "${kiln_SOURCE_DIR}/src/support/log.c" "${kiln_SOURCE_DIR}/src/support/version.c"
     "${kiln_SOURCE_DIR}/src/support/system_posix.c")
list(FILTER sources EXCLUDE REGEX "/sets\\.c$")  # it needs several families
add_executable(sweep main.c ${sources} "${KILN_GRID}/isas.c")
kiln_own_target(sweep)
target_compile_definitions(sweep PRIVATE KILN_VERSION_STRING="sweep")
# The grid's headers come first; the shipped ones supply the families that it lacks.
target_include_directories(sweep PRIVATE "${kiln_SOURCE_DIR}/include" "${KILN_GRID}/include"
                           "${kiln_SOURCE_DIR}/src/gen/include")
target_link_libraries(sweep PRIVATE cpuinfo m)
kiln_attach_kernels(sweep sweep "${KILN_GRID}")
