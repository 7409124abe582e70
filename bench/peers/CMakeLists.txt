# A project of its own, so that no peer can become a dependency of Kiln. Use ./run to build it.
cmake_minimum_required(VERSION 3.21)
project(kiln_peers LANGUAGES C CXX)

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(BUILD_SHARED_LIBS ON)
add_subdirectory(../.. kiln EXCLUDE_FROM_ALL)
add_subdirectory(../../examples/classify classify EXCLUDE_FROM_ALL)

file(GLOB sources CONFIGURE_DEPENDS jobs/*.cc)
add_library(jobs MODULE ${sources})
kiln_own_target(jobs)
target_compile_definitions(jobs PRIVATE
                           KILN_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
target_include_directories(jobs SYSTEM PRIVATE "${ONEDNN}/include" /usr/include/opencv4)
target_link_libraries(jobs PRIVATE classify_network "${ONEDNN}/lib/libdnnl.so" XNNPACK cpuinfo
                                   pthreadpool opencv_core opencv_dnn opencv_imgproc)
