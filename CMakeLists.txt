cmake_minimum_required(VERSION 3.21)
project(kiln VERSION 0.1.0 LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  option(BUILD_SHARED_LIBS "Build a shared library" OFF)
  include(CTest)
endif()
option(KILN_WERROR "Treat warnings as errors" OFF)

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
find_library(KILN_CPUINFO_LIBRARY cpuinfo REQUIRED)
target_link_libraries(kiln PRIVATE ${KILN_CPUINFO_LIBRARY} m)

file(GLOB harness_sources CONFIGURE_DEPENDS src/harness/*.c)
add_library(kiln_harness STATIC ${harness_sources})
add_library(kiln::harness ALIAS kiln_harness)
kiln_own_target(kiln_harness)
target_link_libraries(kiln_harness PUBLIC kiln m)

kiln_attach_kernels(kiln kiln_harness "${PROJECT_SOURCE_DIR}/src/gen")

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_language(CXX)
  add_subdirectory(test)
endif()
