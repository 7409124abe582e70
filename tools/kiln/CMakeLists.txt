file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm" OR CMAKE_C_COMPILER_TARGET MATCHES "^wasm" OR EMSCRIPTEN)
  list(FILTER sources EXCLUDE REGEX "/tune[^/]*$")
elseif(BUILD_SHARED_LIBS)  # which does not export it
  list(APPEND sources "${PROJECT_SOURCE_DIR}/src/dispatch/profile_text.c")
endif()
add_library(kiln_cli STATIC ${sources})
add_library(kiln::cli ALIAS kiln_cli)
kiln_own_target(kiln_cli)
target_link_libraries(kiln_cli PUBLIC kiln::harness)

add_executable(kiln_tool main.c)
kiln_own_target(kiln_tool)
target_link_libraries(kiln_tool PRIVATE kiln::cli)
set_target_properties(kiln_tool PROPERTIES
                      OUTPUT_NAME kiln RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
