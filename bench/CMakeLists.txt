find_package(benchmark REQUIRED)

add_executable(kiln_bench main.cc driver.cc operators.cc peaks.cc)
kiln_own_target(kiln_bench)
target_compile_options(kiln_bench PRIVATE $<$<CONFIG:Release>:-O1>)  # it only makes calls
target_include_directories(kiln_bench PRIVATE "${CMAKE_CURRENT_BINARY_DIR}" ../tools/kiln)
target_link_libraries(kiln_bench PRIVATE kiln::cli benchmark::benchmark)

add_executable(kiln_choices choices.c)
kiln_own_target(kiln_choices)
target_include_directories(kiln_choices PRIVATE ../tools/kiln)
target_link_libraries(kiln_choices PRIVATE kiln::cli)

set_target_properties(kiln_bench kiln_choices PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include("${PROJECT_SOURCE_DIR}/src/gen/kernels.cmake")
set(peak_isas "")
foreach(isa IN LISTS kiln_isas)
  if(KILN_CAN_COMPILE_${isa} AND NOT isa STREQUAL "amx")  # peak.c has no loop of tiles
    add_library(kiln_peak_${isa} OBJECT peak.c)
    kiln_own_target(kiln_peak_${isa})
    target_compile_options(kiln_peak_${isa} PRIVATE ${kiln_${isa}_flags} -O2 -fno-tree-vectorize
                           -fno-tree-slp-vectorize)
    target_compile_definitions(kiln_peak_${isa} PRIVATE PEAK_NAME=kiln_peak_${isa}
                               PEAK_HEADER="kiln/simd/${isa}.h")
    target_link_libraries(kiln_peak_${isa} PRIVATE kiln)
    target_link_libraries(kiln_bench PRIVATE kiln_peak_${isa})
    string(APPEND peak_isas " X(${isa})")
  endif()
endforeach()
file(CONFIGURE OUTPUT build_facts.h CONTENT "#define KILN_PEAK_ISAS(X)${peak_isas}
#define KILN_LAYERS_FILE \"${CMAKE_CURRENT_SOURCE_DIR}/layers.csv\"
#define KILN_COMPILER \"${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\"\n")
