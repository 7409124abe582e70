# A C program that loads the plug-in of an installed Kiln into ONNX Runtime. CMAKE_PREFIX_PATH names
# both prefixes; see BUILD.md.
cmake_minimum_required(VERSION 3.21)
project(run_model LANGUAGES C)

find_package(kiln REQUIRED)
if(NOT TARGET kiln::onnxruntime)
  message(FATAL_ERROR "The Kiln in ${kiln_DIR} was built without KILN_BUILD_ONNXRUNTIME")
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(run_model main.c)
target_include_directories(run_model SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(run_model PRIVATE "${ONNXRUNTIME_LIBRARY}")
# The plug-in is not linked: ONNX Runtime opens it by its path.
target_compile_definitions(run_model PRIVATE KILN_PLUGIN="$<TARGET_FILE:kiln::onnxruntime>")
