# An operator library that builds its own layer from Kiln's kernels, with public headers only.
cmake_minimum_required(VERSION 3.21)
project(fully_connected LANGUAGES C)

if(NOT TARGET kiln::kiln)
  find_package(kiln REQUIRED)
endif()
enable_testing()

add_executable(fully_connected main.c)
target_link_libraries(fully_connected PRIVATE kiln::kiln m)
add_test(NAME fully_connected_example COMMAND fully_connected)
