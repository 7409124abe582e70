# kiln_add_kernels(<module> <folder> [FAMILIES <family>...] [TYPES <type>...] [ISAS <isa>...])
#
# Runs kilngen on a folder of families, now and whenever one of its files changes, and adds:
#   <module>          a static library. List &<module>_kernels, from <<module>/kernels.h>, in
#                     kiln_table_options.modules.
#   <module>_harness  the families' harnesses
#   <module>_cli      the `kiln` command with these kernels in its table; also a CTest test
#   <module>_bench    the benchmarks, if C++ is enabled and Google Benchmark is found
# KILN_GENERATOR is the path of kilngen, if that is not on PATH.
include_guard(GLOBAL)
cmake_policy(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/KilnKernels.cmake")

function(_kiln_generate module templates output)
  find_program(KILN_GENERATOR kilngen DOC "Kiln's generator")
  execute_process(COMMAND "${KILN_GENERATOR}" --version OUTPUT_VARIABLE version
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_property(wanted GLOBAL PROPERTY KILN_VERSION)
  if(NOT version STREQUAL wanted)
    message(FATAL_ERROR "kiln_add_kernels needs kilngen ${wanted}, but '${KILN_GENERATOR}' gave "
                        "'${version}'. Run `pip install` on Kiln's source or wheel, then put "
                        "kilngen on PATH or set KILN_GENERATOR to it.")
  endif()
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS "${templates}/*.toml" "${templates}/*.j2"
       "${templates}/*.py" "${templates}/*.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${KILN_GENERATOR}")
  execute_process(COMMAND "${KILN_GENERATOR}" generate --module "${module}"
                          --templates "${templates}" --output "${output}" RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "kiln_add_kernels: kilngen failed, for the reason above")
  endif()
endfunction()

function(_kiln_add_benchmark module)
  if(CMAKE_CXX_COMPILER_LOADED AND NOT TARGET benchmark::benchmark)
    find_package(benchmark QUIET)
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED OR NOT TARGET benchmark::benchmark)
    message(STATUS "Kiln: leaving out ${module}_bench: it needs C++ and Google Benchmark")
    return()
  endif()
  file(CONFIGURE OUTPUT ${module}_bench.cc @ONLY CONTENT [[
#include <@module@/kernels.h>

#include "driver.h"

extern "C" const kiln_harness @module@_harnesses[];

int main(int argc, char** argv) {
  return kiln_bench::Main(argc, argv, &@module@_kernels, @module@_harnesses);
}
]])
  get_property(driver GLOBAL PROPERTY KILN_BENCH_DIR)
  add_executable(${module}_bench "${CMAKE_CURRENT_BINARY_DIR}/${module}_bench.cc"
                 "${driver}/driver.cc")
  target_include_directories(${module}_bench PRIVATE "${driver}")
  target_compile_features(${module}_bench PRIVATE cxx_std_17)
  target_link_libraries(${module}_bench PRIVATE ${module}_harness benchmark::benchmark)
endfunction()

function(kiln_add_kernels module templates)
  if(module STREQUAL "kiln")
    message(FATAL_ERROR "kiln_add_kernels: the module name kiln is taken; choose another")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "kiln_add_kernels: kernels are C; add C to the languages in project()")
  endif()
  cmake_path(ABSOLUTE_PATH templates NORMALIZE)
  file(REAL_PATH "${CMAKE_CURRENT_BINARY_DIR}" binary)  # kilngen's relative paths start from there
  set(generated "${binary}/${module}_generated")
  _kiln_generate("${module}" "${templates}" "${generated}")

  add_library(${module} STATIC)
  target_include_directories(${module} PUBLIC "$<BUILD_INTERFACE:${generated}/include>")
  target_link_libraries(${module} PUBLIC kiln::kiln PRIVATE m)
  add_library(${module}_harness STATIC EXCLUDE_FROM_ALL)
  target_link_libraries(${module}_harness PUBLIC ${module} kiln::harness)
  set_target_properties(${module} ${module}_harness PROPERTIES
                        POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_compile_features(${module} PUBLIC c_std_11)
  foreach(target IN ITEMS ${module} ${module}_harness)  # clamps and checks rely on NaN and infinity
    target_compile_options(${target} PRIVATE -fno-fast-math)
  endforeach()
  kiln_attach_kernels(${module} ${module}_harness "${generated}" ${ARGN})

  file(CONFIGURE OUTPUT "${binary}/${module}_cli.c" @ONLY CONTENT [[
#include <@module@/kernels.h>
#include <kiln/cli.h>

extern const kiln_harness @module@_harnesses[];

int main(int argc, char** argv) {
  return kiln_cli_main(argc, argv, &@module@_kernels, @module@_harnesses);
}
]])
  add_executable(${module}_cli "${binary}/${module}_cli.c")
  target_link_libraries(${module}_cli PRIVATE ${module}_harness kiln::cli)
  add_test(NAME ${module}_check COMMAND ${module}_cli check)
  _kiln_add_benchmark(${module})
endfunction()
