cmake_minimum_required(VERSION 3.21)
project(kiln VERSION 0.1.0 LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  option(BUILD_SHARED_LIBS "Build a shared library" OFF)
  include(CTest)
endif()
set(extras OFF)
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING AND NOT CMAKE_CROSSCOMPILING)
  set(extras ON)
endif()
option(KILN_BUILD_BENCHMARKS "Build the benchmarks; needs Google Benchmark" ${extras})
option(KILN_BUILD_EXAMPLES "Build the examples; needs stb" ${extras})
option(KILN_WERROR "Treat warnings as errors" OFF)
set(KILN_FAMILIES "" CACHE STRING "The families to build; empty for all")
set(KILN_ISAS "" CACHE STRING "The ISAs to build besides scalar; empty for all")

include(cmake/KilnKernels.cmake)
include(cmake/KilnTarget.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     src/support/*.c src/dispatch/*.c src/operators/*.c)
add_library(kiln ${library_sources} src/gen/isas.c)
add_library(kiln::kiln ALIAS kiln)
kiln_own_target(kiln)
target_include_directories(kiln PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/gen/include>)
set_source_files_properties(src/support/version.c PROPERTIES
                            COMPILE_DEFINITIONS KILN_VERSION_STRING="${PROJECT_VERSION}")
target_link_libraries(kiln PRIVATE m)
include(cmake/KilnCpuinfo.cmake)

file(GLOB harness_sources CONFIGURE_DEPENDS src/harness/*.c)
add_library(kiln_harness STATIC ${harness_sources})
add_library(kiln::harness ALIAS kiln_harness)
kiln_own_target(kiln_harness)
target_link_libraries(kiln_harness PUBLIC kiln m)

kiln_attach_kernels(kiln kiln_harness "${PROJECT_SOURCE_DIR}/src/gen"
                    FAMILIES ${KILN_FAMILIES} ISAS ${KILN_ISAS})

add_subdirectory(tools/kiln)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  add_subdirectory(test/simd)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm")  # GoogleTest needs more than WASI has
    enable_language(CXX)
    add_subdirectory(test)
  endif()
endif()
if(KILN_BUILD_BENCHMARKS AND EXISTS "${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt")
  enable_language(CXX)
  add_subdirectory(bench)
endif()
if(KILN_BUILD_EXAMPLES)
  file(GLOB examples CONFIGURE_DEPENDS examples/*/CMakeLists.txt)
  foreach(example IN LISTS examples)
    cmake_path(GET example PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endif()
