# For CPUs that lack one of VNNI's two forms: NAME_with_vnni is the program NAME with those features'
# kernels compiled for their base level, over a model of the dot products alone.
set(generated "${PROJECT_SOURCE_DIR}/src/gen")
include("${generated}/kernels.cmake")

set(model "-include;${CMAKE_CURRENT_SOURCE_DIR}/dots.h")
add_library(vnni_model OBJECT "${generated}/isas.c")
kiln_own_target(vnni_model)
target_link_libraries(vnni_model PUBLIC kiln::harness)
target_compile_options(vnni_model PRIVATE ${model} -Wno-unused-parameter -O1)

foreach(isa IN ITEMS avxvnni avx512vnni)
  set(flags ${kiln_${kiln_${isa}_base}_flags})
  foreach(family IN LISTS kiln_families)
    foreach(source IN LISTS kiln_${family}_${isa}_sources)
      target_sources(vnni_model PRIVATE "${generated}/${source}")
      set_source_files_properties("${generated}/${source}" PROPERTIES COMPILE_OPTIONS "${flags}")
    endforeach()
  endforeach()
  kiln_add_simd_test(simd_${isa}_test_with_vnni ${isa} "${flags};${model}")
  target_link_libraries(simd_${isa}_test_with_vnni PRIVATE vnni_model)
endforeach()
kiln_add_simd_test(simd_avx2_test_with_vnni avx2 "${kiln_avx2_flags}")

kiln_add_modelled_programs(vnni_model with_vnni)
