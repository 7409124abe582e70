# Kernels kept outside Kiln: a family of their own, and a hand-written variant of one of Kiln's.
# Needs kilngen on PATH. docs/writing-kernels.md walks through it.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project(own_kernels LANGUAGES C CXX)

if(NOT TARGET kiln::kiln)
  find_package(kiln REQUIRED)
endif()
enable_testing()

kiln_add_kernels(acme templates)

add_executable(own_kernels main.c)
target_link_libraries(own_kernels PRIVATE acme)
