# Defines GTest::gtest and GTest::gtest_main, from an installed GoogleTest or from KILN_GTEST_SOURCE.
if(NOT KILN_GTEST_SOURCE)
  find_package(GTest REQUIRED)
  return()
endif()

add_library(gtest STATIC "${KILN_GTEST_SOURCE}/src/gtest-all.cc")
add_library(gtest_main STATIC "${KILN_GTEST_SOURCE}/src/gtest_main.cc")
target_include_directories(gtest SYSTEM PUBLIC "${KILN_GTEST_SOURCE}/include" PRIVATE "${KILN_GTEST_SOURCE}")
target_compile_options(gtest PRIVATE -O0)  # which compiles in a third of the time
target_link_libraries(gtest_main PUBLIC gtest)
add_library(GTest::gtest ALIAS gtest)
add_library(GTest::gtest_main ALIAS gtest_main)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm")
  target_compile_definitions(gtest PUBLIC GTEST_HAS_STREAM_REDIRECTION=0 _WASI_EMULATED_SIGNAL
                                          _WASI_EMULATED_GETPID)
  target_link_libraries(gtest PUBLIC wasi-emulated-signal wasi-emulated-getpid)
endif()
