include(googletest.cmake)

# The tests of dispatch, threads and the tools use Linux's processes and files.
set(only_folders "")
if(WIN32)
  set(only_folders "operators|templates|harness")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm")
  set(only_folders "operators|templates")
endif()

include(unused_files.cmake)
if(NOT only_folders)
  cmake_language(DEFER DIRECTORY "${PROJECT_SOURCE_DIR}" CALL kiln_refuse_unused_test_files)
endif()
kiln_built_elsewhere(fuzz/layers.c fuzz/profile.c packaging/consumer/main.c support/faults_test.cc
                     packaging/with_features/templates/u8_ones/harness.c)

if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(KILN_TEST_EMULATED)
endif()

include_directories(helpers)

# Tests take far longer to compile than to run, so they are barely optimised and share their headers.
function(kiln_test_target target)
  kiln_own_target(${target})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()

file(CONFIGURE OUTPUT test_headers.cc CONTENT "int main() {}\n")
add_executable(test_headers EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/test_headers.cc")
kiln_test_target(test_headers)
target_link_libraries(test_headers PRIVATE GTest::gtest)
target_precompile_headers(test_headers PRIVATE <gtest/gtest.h> <algorithm> <cmath> <fstream>
                          <functional> <random>)

# Each *_test.cc is a program of its own, so that one can be rebuilt and run alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
if(BUILD_SHARED_LIBS)  # it wraps the library's calls, which takes a static link
  list(FILTER sources EXCLUDE REGEX "/faults_test.cc$")
endif()
if(NOT KILN_CAN_COMPILE_amx)
  list(FILTER sources EXCLUDE REGEX "/amx_[^/]*$")
  kiln_built_elsewhere(dispatch/amx_guest_test.cc operators/amx_products_test.cc)
endif()
if(only_folders)
  list(FILTER sources INCLUDE REGEX "/test/(${only_folders})/[^/]*$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  kiln_test_target(${name})
  target_link_libraries(${name} PRIVATE kiln::harness GTest::gtest_main)
  # ccache cannot cache what uses a precompiled header, and OpenMP would need one of its own.
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT name STREQUAL "threads_test")
    target_precompile_headers(${name} REUSE_FROM test_headers)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  if(name MATCHES "^amx_")  # all of its tests need the tiles
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "lacks amx")
  endif()
endforeach()

if(only_folders)
  return()
endif()

target_link_libraries(tuning_test PRIVATE kiln::cli)
target_compile_definitions(tuning_test PRIVATE KILN_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

if(BUILD_SHARED_LIBS)  # which does not export these
  target_sources(dispatch_test PRIVATE ../src/dispatch/system_files.c ../src/dispatch/profile_text.c)
endif()

if(TARGET faults_test)
  foreach(function IN ITEMS aligned_alloc calloc malloc free cpuinfo_initialize)
    target_link_libraries(faults_test PRIVATE "-Wl,--wrap=${function}")
  endforeach()
endif()

# Without its library, an adapter's test is reported as skipped.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(threads_test PRIVATE OpenMP::OpenMP_CXX)
  endif()
  find_library(KILN_PTHREADPOOL_LIBRARY pthreadpool)
  if(KILN_PTHREADPOOL_LIBRARY)
    target_link_libraries(threads_test PRIVATE "${KILN_PTHREADPOOL_LIBRARY}")
    target_compile_definitions(threads_test PRIVATE KILN_TEST_PTHREADPOOL)
  endif()
endif()

add_executable(large_tensors EXCLUDE_FROM_ALL operators/large_tensors.cc)
kiln_own_target(large_tensors)
target_link_libraries(large_tensors PRIVATE kiln::harness GTest::gtest_main)

if(KILN_BUILD_FUZZERS)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()

if(KILN_CAN_COMPILE_avx512 AND NOT BUILD_SHARED_LIBS)
  include(modelled.cmake)
  add_subdirectory(amx_model EXCLUDE_FROM_ALL)
  add_subdirectory(avx512_model EXCLUDE_FROM_ALL)
  add_subdirectory(vnni_model EXCLUDE_FROM_ALL)
else()
  kiln_built_elsewhere(amx_model/checks.cc amx_model/permission.c amx_model/tiles.c amx_model/trap.c)
endif()
