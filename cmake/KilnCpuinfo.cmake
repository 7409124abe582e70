# Links the kiln target to cpuinfo: the parent project's target if it has one, or else the system's.
set(has_cpuinfo ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^wasm" OR CMAKE_C_COMPILER_TARGET MATCHES "^wasm" OR EMSCRIPTEN)
  set(has_cpuinfo OFF)
endif()
option(KILN_USE_CPUINFO "Detect the CPU with cpuinfo; without it cache sizes are guessed"
       ${has_cpuinfo})

if(NOT KILN_USE_CPUINFO)
  target_compile_definitions(kiln PRIVATE KILN_WITHOUT_CPUINFO)
elseif(TARGET cpuinfo)
  target_link_libraries(kiln PRIVATE $<BUILD_INTERFACE:cpuinfo>)
elseif(TARGET cpuinfo::cpuinfo)
  target_link_libraries(kiln PRIVATE $<BUILD_INTERFACE:cpuinfo::cpuinfo>)
else()
  # Not find_package: Debian 12's config file points at a wrong path, which is fatal.
  find_library(KILN_CPUINFO_LIBRARY cpuinfo)
  find_path(KILN_CPUINFO_INCLUDE_DIR cpuinfo.h)
  if(NOT KILN_CPUINFO_LIBRARY OR NOT KILN_CPUINFO_INCLUDE_DIR)
    message(FATAL_ERROR "Kiln: cpuinfo was not found. Install it (Debian: libcpuinfo-dev), define a "
                        "cpuinfo target before adding Kiln, or set KILN_USE_CPUINFO=OFF.")
  endif()
  target_include_directories(kiln SYSTEM PRIVATE "${KILN_CPUINFO_INCLUDE_DIR}")
  target_link_libraries(kiln PRIVATE "$<BUILD_INTERFACE:${KILN_CPUINFO_LIBRARY}>")
endif()
