# Compiles a folder that kilngen wrote.
include_guard(GLOBAL)
cmake_policy(VERSION 3.21)

# On Windows gcc cannot align the stack for wide vectors, but still spills them with aligned moves.
if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set(KILN_VECTOR_FLAGS "-Wa,-muse-unaligned-vector-move" CACHE INTERNAL "")
endif()

# Sets the cache variable `result` to whether `source` compiles, unless it is set already.
function(_kiln_try_source result source flags)
  if(NOT DEFINED ${result})
    set(file "${CMAKE_CURRENT_BINARY_DIR}/kiln_probes/${result}.c")
    file(WRITE "${file}" "${source}\nint not_empty;\n")
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    # With link-time optimisation the assembler would not run.
    try_compile(${result} "${CMAKE_CURRENT_BINARY_DIR}" "${file}" OUTPUT_VARIABLE output
                COMPILE_DEFINITIONS ${flags} -Werror=implicit-function-declaration -fno-lto)
    file(WRITE "${file}.log" "${output}")
  endif()
endfunction()

# Sets KILN_CAN_COMPILE_<isa>, and `obstacle` to why the ISA cannot be built, or to nothing.
function(_kiln_probe_isa isa obstacle)
  set(${obstacle} "" PARENT_SCOPE)
  string(MD5 architecture "${kiln_${isa}_target}")  # its ISAs share one test
  set(is_targeted KILN_TARGETS_${architecture})
  _kiln_try_source(${is_targeted} "#if !(${kiln_${isa}_target})\n#error\n#endif" "")
  if(NOT ${is_targeted})
    set(${obstacle} "it is for another architecture" PARENT_SCOPE)
    return()
  endif()
  foreach(need IN LISTS kiln_${isa}_needs)
    _kiln_probe_isa(${need} lack)
    if(lack)
      set(${obstacle} "this compiler cannot build ${need}, which it needs" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  _kiln_try_source(KILN_CAN_COMPILE_${isa} "${kiln_${isa}_probe}" "${kiln_${isa}_flags}")
  if(NOT KILN_CAN_COMPILE_${isa})
    set(log "${CMAKE_CURRENT_BINARY_DIR}/kiln_probes/KILN_CAN_COMPILE_${isa}.c.log")
    set(${obstacle} "this compiler cannot build it; see ${log}" PARENT_SCOPE)
  endif()
endfunction()

# Narrows the list `variable` to `wanted`, unless that is empty. Commas may separate its names.
function(_kiln_narrow variable what wanted)
  string(TOLOWER "${wanted}" wanted)
  string(REGEX MATCHALL "[^;, ]+" wanted "${wanted}")
  foreach(name IN LISTS wanted)
    if(NOT name IN_LIST ${variable})
      list(JOIN ${variable} " " valid)
      message(FATAL_ERROR "Kiln: unknown ${what} '${name}'; valid: ${valid}")
    endif()
  endforeach()
  if(wanted)
    list(REMOVE_DUPLICATES wanted)
    set(${variable} ${wanted} PARENT_SCOPE)
  endif()
endfunction()

# Narrows the list of families `variable` to those of the `wanted` types, unless that is empty.
# A family without a type serves them all.
function(_kiln_keep_types variable wanted)
  set(types "")
  foreach(family IN LISTS kiln_families)
    list(APPEND types ${kiln_${family}_type})
  endforeach()
  list(REMOVE_DUPLICATES types)
  _kiln_narrow(types type "${wanted}")
  set(kept "")
  foreach(family IN LISTS ${variable})
    if(NOT kiln_${family}_type OR kiln_${family}_type IN_LIST types)
      list(APPEND kept ${family})
    endif()
  endforeach()
  if(NOT kept)
    message(FATAL_ERROR "Kiln: none of the families '${${variable}}' has the type '${wanted}'")
  endif()
  set(${variable} ${kept} PARENT_SCOPE)
endfunction()

# Adds the kernels and their registry to `library`, and the families' harnesses to `harness`.
# FAMILIES, TYPES and ISAS choose what is built; scalar always is.
function(kiln_attach_kernels library harness folder)
  cmake_parse_arguments(PARSE_ARGV 3 only "" "" "FAMILIES;TYPES;ISAS")
  include("${folder}/kernels.cmake")
  set(families ${kiln_families})
  _kiln_narrow(families family "${only_FAMILIES}")
  _kiln_keep_types(families "${only_TYPES}")
  if(only_ISAS)
    _kiln_narrow(kiln_isas ISA "scalar;${only_ISAS}")
    foreach(isa IN LISTS kiln_isas)  # a feature covers few families, and leaves the rest to its base
      list(APPEND kiln_isas ${kiln_${isa}_base})
    endforeach()
    list(REMOVE_DUPLICATES kiln_isas)
  endif()

  set(built "")
  foreach(isa IN LISTS kiln_isas)
    _kiln_probe_isa(${isa} obstacle)
    if(obstacle)
      message(STATUS "Kiln: leaving out ${isa}: ${obstacle}")
      continue()
    endif()
    list(APPEND built ${isa})
    foreach(family IN LISTS families)
      list(TRANSFORM kiln_${family}_${isa}_sources PREPEND "${folder}/" OUTPUT_VARIABLE sources)
      target_sources(${library} PRIVATE ${sources})
      # Kernels are unrolled and vectorised already; -O3 only makes them larger and slower to build.
      # A parent project that sets no build type still gets optimised kernels.
      # A template's helpers take what any of its variants needs, so some parameters go unused.
      set(options ${kiln_${isa}_flags} -ffp-contract=off -Wno-unused-parameter
                  $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>)
      list(APPEND options ${KILN_VECTOR_FLAGS})
      if(isa STREQUAL "scalar")  # suites that hardly run these have them compiled quickly
        list(APPEND options ${KILN_SCALAR_FLAGS})
      endif()
      set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${options}")
      # Assembly goes through the C compiler, so that no project has to enable ASM.
      list(FILTER sources INCLUDE REGEX "\\.[sS]$")
      set_source_files_properties(${sources} PROPERTIES LANGUAGE C COMPILE_OPTIONS
                                  "${kiln_${isa}_flags};-xassembler-with-cpp;-w")
    endforeach()
  endforeach()

  # Tables and harnesses stay for every family, since operators and the registry refer to them.
  list(APPEND built ${families})
  foreach(family IN LISTS kiln_families)
    if(kiln_${family}_data)
      target_sources(${library} PRIVATE "${folder}/${kiln_${family}_data}")
    endif()
    if(kiln_${family}_harness)
      target_sources(${harness} PRIVATE "${folder}/${kiln_${family}_harness}")
    endif()
  endforeach()
  list(TRANSFORM built TOUPPER)
  list(TRANSFORM built PREPEND KILN_WITH_)
  set_source_files_properties("${folder}/registry.c" PROPERTIES COMPILE_DEFINITIONS "${built}")
  target_sources(${library} PRIVATE "${folder}/registry.c")
  target_sources(${harness} PRIVATE "${folder}/harnesses.c")
endfunction()
