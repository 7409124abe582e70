cmake_minimum_required(VERSION 3.21)
project(kiln VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Generated microkernels for neural-network inference on CPUs")

set(extras OFF)
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  option(BUILD_SHARED_LIBS "Build a shared library" OFF)
  option(BUILD_TESTING "Build the tests; needs GoogleTest" ON)
  if(BUILD_TESTING AND NOT CMAKE_CROSSCOMPILING)
    set(extras ON)
  endif()
endif()
option(KILN_BUILD_BENCHMARKS "Build the benchmarks; needs Google Benchmark" ${extras})
option(KILN_BUILD_EXAMPLES "Build the examples; needs stb, zlib and pthreadpool" ${extras})
option(KILN_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WERROR "Treat warnings as errors" OFF)
set(KILN_FAMILIES "" CACHE STRING "The families to build; empty for all")
set(KILN_ISAS "" CACHE STRING "The ISAs to build besides scalar; empty for all")

include(cmake/KilnAddKernels.cmake)
include(cmake/KilnTarget.cmake)
set_property(GLOBAL PROPERTY KILN_VERSION ${PROJECT_VERSION})
set_property(GLOBAL PROPERTY KILN_BENCH_DIR "${PROJECT_SOURCE_DIR}/bench")

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     src/support/*.c src/dispatch/*.c src/operators/*.c)
add_library(kiln ${library_sources} src/gen/isas.c)
add_library(kiln::kiln ALIAS kiln)
kiln_own_target(kiln)
# Until 1.0, each minor version may change the binary interface.
set_target_properties(kiln PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(kiln PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                       "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/gen/include>")
set_source_files_properties(src/support/version.c PROPERTIES
                            COMPILE_DEFINITIONS KILN_VERSION_STRING="${PROJECT_VERSION}")
target_link_libraries(kiln PRIVATE m)

set(has_cpuinfo ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm" OR CMAKE_C_COMPILER_TARGET MATCHES "^wasm" OR EMSCRIPTEN)
  set(has_cpuinfo OFF)
endif()
option(KILN_USE_CPUINFO "Detect the CPU with cpuinfo; if off, cache sizes are guessed" ${has_cpuinfo})
if(KILN_USE_CPUINFO)
  include(cmake/KilnCpuinfo.cmake)
  if(NOT TARGET kiln::cpuinfo)
    message(FATAL_ERROR "Kiln: cpuinfo was not found. Install it (Debian: libcpuinfo-dev), define "
                        "a cpuinfo target before adding Kiln, or set KILN_USE_CPUINFO=OFF.")
  endif()
  target_link_libraries(kiln PRIVATE kiln::cpuinfo)
else()
  target_compile_definitions(kiln PRIVATE KILN_WITHOUT_CPUINFO)
endif()

# A parent project builds the harness and the command line only if it uses them.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT KILN_INSTALL)
  set(on_demand EXCLUDE_FROM_ALL)
else()
  set(on_demand "")
endif()
file(GLOB harness_sources CONFIGURE_DEPENDS src/harness/*.c)
add_library(kiln_harness STATIC ${on_demand} ${harness_sources})
add_library(kiln::harness ALIAS kiln_harness)
kiln_own_target(kiln_harness)
target_link_libraries(kiln_harness PUBLIC kiln m)

kiln_attach_kernels(kiln kiln_harness "${PROJECT_SOURCE_DIR}/src/gen"
                    FAMILIES ${KILN_FAMILIES} ISAS ${KILN_ISAS})

add_subdirectory(tools/kiln ${on_demand})
if(KILN_INSTALL)
  include(cmake/KilnInstall.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(test/simd)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm")  # GoogleTest needs more than WASI has
    enable_language(CXX)
    add_subdirectory(test)
  endif()
endif()
if(KILN_BUILD_BENCHMARKS)
  enable_language(CXX)
  add_subdirectory(bench)
endif()
if(KILN_BUILD_EXAMPLES)
  file(GLOB examples CONFIGURE_DEPENDS examples/*/CMakeLists.txt)
  list(TRANSFORM examples REPLACE "/CMakeLists.txt$" "")
  if(NOT KILN_GENERATOR)  # building Kiln needs no Python
    list(FILTER examples EXCLUDE REGEX "/own_kernels$")
  endif()
  foreach(example IN LISTS examples)
    add_subdirectory("${example}")
  endforeach()
endif()
