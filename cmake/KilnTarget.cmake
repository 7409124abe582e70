# The settings of every target in this tree. None of them reaches a parent project.
function(kiln_own_target target)
  set_target_properties(${target} PROPERTIES
                        C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 20 CXX_EXTENSIONS OFF
                        C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE "${kiln_SOURCE_DIR}/src")
  if(NOT PROJECT_IS_TOP_LEVEL)  # a parent's -ffast-math would break exp, the clamps and NaN
    target_compile_options(${target} PRIVATE -fno-fast-math)
  endif()
  target_compile_options(${target} PRIVATE
                         -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
                         $<$<BOOL:${KILN_WERROR}>:-Werror>)
  if(MINGW)
    # gcc checks formats as if for Microsoft's printf, though MinGW's own is used. With -static,
    # nothing needs the compiler's DLLs beside it.
    target_compile_options(${target} PRIVATE -Wno-format)
    target_link_options(${target} PRIVATE -static)
  endif()
endfunction()
