set(KILN_ONNXRUNTIME_INCLUDE_DIR "" CACHE PATH "The folder of onnxruntime_c_api.h, from 1.23 on")
find_path(kiln_onnxruntime_headers onnxruntime_ep_c_api.h NO_CACHE
          HINTS "${KILN_ONNXRUNTIME_INCLUDE_DIR}" PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT kiln_onnxruntime_headers)
  message(FATAL_ERROR "Kiln: the C headers of ONNX Runtime 1.23 or later were not found. Set "
                      "KILN_ONNXRUNTIME_INCLUDE_DIR to their folder.")
endif()
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(kiln_onnxruntime MODULE ${sources})
kiln_own_target(kiln_onnxruntime)
# In place of src/: the plug-in sees only Kiln's public headers.
set_target_properties(kiln_onnxruntime PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_include_directories(kiln_onnxruntime SYSTEM PRIVATE "${kiln_onnxruntime_headers}")
target_compile_definitions(kiln_onnxruntime PRIVATE _GNU_SOURCE KILN_EXPORTS)
target_link_libraries(kiln_onnxruntime PRIVATE kiln Threads::Threads m)
# A program may hold another Kiln, so the one that is linked in here stays hidden.
target_link_options(kiln_onnxruntime PRIVATE $<$<NOT:$<PLATFORM_ID:Darwin>>:LINKER:--exclude-libs,ALL>)
