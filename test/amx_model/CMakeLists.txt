# For CPUs without AMX: NAME_with_amx is the program NAME with its own kernels, whose tile
# instructions are trapped and modelled. Their vectors still take AVX-512 with VNNI. For other CPUs,
# test/avx512_model links this model too.
include("${PROJECT_SOURCE_DIR}/src/gen/kernels.cmake")

add_library(amx_model OBJECT tiles.c permission.c trap.c "${PROJECT_SOURCE_DIR}/src/dispatch/tiles.c")
set(detection "-include;${CMAKE_CURRENT_SOURCE_DIR}/detection.h")
set(isas "${PROJECT_SOURCE_DIR}/src/gen/isas.c")
set_source_files_properties("${PROJECT_SOURCE_DIR}/src/dispatch/tiles.c" "${isas}" PROPERTIES
                            COMPILE_OPTIONS "${detection}")
set_source_files_properties(tiles.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-O3")
kiln_own_target(amx_model)
target_link_libraries(amx_model PUBLIC kiln::harness)
target_link_options(amx_model INTERFACE "LINKER:--wrap=syscall,--wrap=sigaltstack")
target_sources(amx_model INTERFACE $<TARGET_OBJECTS:amx_model>)

add_library(amx_found OBJECT "${isas}")
kiln_own_target(amx_found)
target_link_libraries(amx_found PUBLIC amx_model)
kiln_add_modelled_programs(amx_found with_amx)
kiln_add_simd_test(simd_amx_test_with_amx amx "${kiln_amx_flags}")
target_link_libraries(simd_amx_test_with_amx PRIVATE amx_found)

add_library(amx_model_checks OBJECT checks.cc)
kiln_test_target(amx_model_checks)
target_link_libraries(amx_model_checks PUBLIC kiln::cli GTest::gtest_main)
add_executable(amx_model_test_with_amx)
target_link_libraries(amx_model_test_with_amx PRIVATE amx_found amx_model_checks)
