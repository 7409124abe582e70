# For CPUs without AVX-512: NAME_modelled is the program NAME with the AVX-512 kernels compiled over
# a model of their intrinsics.
set(generated "${PROJECT_SOURCE_DIR}/src/gen")
include("${generated}/kernels.cmake")

set(modelled "")  # the base level and its features
set(sources isas.c)
foreach(isa IN LISTS kiln_isas)
  if(kiln_${isa}_base STREQUAL "avx512")
    list(APPEND modelled ${isa})
    foreach(family IN LISTS kiln_families)
      list(APPEND sources ${kiln_${family}_${isa}_sources})
    endforeach()
  endif()
endforeach()
list(TRANSFORM sources PREPEND "${generated}/")
add_library(avx512_model OBJECT ${sources})
kiln_own_target(avx512_model)
target_link_libraries(avx512_model PUBLIC amx_model)
set_source_files_properties("${generated}/isas.c" PROPERTIES
                            COMPILE_OPTIONS "-include;${PROJECT_SOURCE_DIR}/test/amx_model/detection.h")
set(flags "-I${CMAKE_CURRENT_SOURCE_DIR}" ${kiln_avx2_flags} -Wno-unused-parameter -Wno-psabi)
target_compile_options(avx512_model PRIVATE ${flags} -O1)

foreach(isa IN LISTS modelled)
  kiln_add_simd_test(simd_${isa}_test_modelled ${isa} "${flags}")
  target_link_libraries(simd_${isa}_test_modelled PRIVATE avx512_model)
endforeach()

kiln_add_modelled_programs(avx512_model modelled)
add_executable(amx_model_test_modelled)
target_link_libraries(amx_model_test_modelled PRIVATE avx512_model amx_model_checks)
