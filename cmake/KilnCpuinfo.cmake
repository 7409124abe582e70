# Defines kiln::cpuinfo, if it can: the including project's cpuinfo target, or else the system's.
if(TARGET kiln::cpuinfo)
  return()
endif()
foreach(_kiln_cpuinfo IN ITEMS cpuinfo cpuinfo::cpuinfo)
  if(TARGET ${_kiln_cpuinfo})
    add_library(kiln::cpuinfo INTERFACE IMPORTED)
    target_link_libraries(kiln::cpuinfo INTERFACE ${_kiln_cpuinfo})
    return()
  endif()
endforeach()

# Not find_package: Debian 12's config file points at a wrong path, which is fatal.
# An installed Kiln hints at the folder of the cpuinfo that it was built with.
find_library(KILN_CPUINFO_LIBRARY cpuinfo HINTS ${_kiln_cpuinfo_folder})
if(NOT KILN_CPUINFO_LIBRARY)
  return()
endif()
get_filename_component(_kiln_cpuinfo_folder "${KILN_CPUINFO_LIBRARY}" DIRECTORY)
find_path(KILN_CPUINFO_INCLUDE_DIR cpuinfo.h HINTS "${_kiln_cpuinfo_folder}/../include")
if(NOT KILN_CPUINFO_INCLUDE_DIR)
  return()
endif()
add_library(kiln::cpuinfo INTERFACE IMPORTED)
target_link_libraries(kiln::cpuinfo INTERFACE "${KILN_CPUINFO_LIBRARY}")
target_include_directories(kiln::cpuinfo INTERFACE "${KILN_CPUINFO_INCLUDE_DIR}")

# An archive does not record what it needs: threads, and before 2023 the clog that lies beside it.
if(KILN_CPUINFO_LIBRARY MATCHES "\\.a$")
  if(EXISTS "${_kiln_cpuinfo_folder}/libclog.a")
    target_link_libraries(kiln::cpuinfo INTERFACE "${_kiln_cpuinfo_folder}/libclog.a")
  endif()
  target_link_libraries(kiln::cpuinfo INTERFACE -pthread)
endif()
