find_package(GTest REQUIRED)

# Each *_test.cc is a program of its own, so that one can be rebuilt and run alone.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  kiln_own_target(${name})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)  # halves the time to build
  target_link_libraries(${name} PRIVATE kiln::harness GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endforeach()

if(KILN_CAN_COMPILE_avx512 AND NOT BUILD_SHARED_LIBS)
  add_subdirectory(avx512_model EXCLUDE_FROM_ALL)
endif()
