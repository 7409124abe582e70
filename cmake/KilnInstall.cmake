# Install rules and packages. No installed file relies on the prefix, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")
set_target_properties(kiln_harness PROPERTIES EXPORT_NAME harness)
set_target_properties(kiln_cli PROPERTIES EXPORT_NAME cli)
install(TARGETS kiln kiln_harness kiln_cli EXPORT kiln
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS kiln_tool)
if(TARGET kiln_onnxruntime)
  set_target_properties(kiln_onnxruntime PROPERTIES EXPORT_NAME onnxruntime)
  if(BUILD_SHARED_LIBS)
    set_property(TARGET kiln_onnxruntime APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  endif()
  install(TARGETS kiln_onnxruntime EXPORT kiln LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
install(DIRECTORY include/kiln src/gen/include/kiln TYPE INCLUDE)
install(EXPORT kiln NAMESPACE kiln:: FILE kilnTargets.cmake DESTINATION "${package_dir}")

# Sets `result` to the linker's flags for the cpuinfo that was found, or for a parent's own.
function(_kiln_cpuinfo_flags result)
  set(flags "")
  if(_kiln_cpuinfo_folder AND NOT CMAKE_CROSSCOMPILING
     AND NOT _kiln_cpuinfo_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    string(REPLACE " " "\\ " folder "${_kiln_cpuinfo_folder}")
    string(APPEND flags " -L${folder}")
  endif()
  string(APPEND flags " -lcpuinfo")
  get_target_property(libraries kiln::cpuinfo INTERFACE_LINK_LIBRARIES)
  if(libraries MATCHES "/libclog\\.a" OR TARGET clog)
    string(APPEND flags " -lclog")
  endif()
  set(${result} "${flags} -pthread" PARENT_SCOPE)
endfunction()

# What a program must link besides a static libkiln.
get_target_property(library_type kiln TYPE)
set(needs_cpuinfo OFF)
set(static_libraries "")
if(library_type STREQUAL "STATIC_LIBRARY")
  if(KILN_USE_CPUINFO)
    set(needs_cpuinfo ON)
    _kiln_cpuinfo_flags(static_libraries)
  endif()
  string(APPEND static_libraries " -lm")
else()
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set(origin "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  set_property(TARGET kiln_tool APPEND PROPERTY INSTALL_RPATH "${origin}/${bin_to_lib}")
endif()

configure_file(cmake/kilnConfig.cmake.in package/kilnConfig.cmake @ONLY)
write_basic_package_version_file(package/kilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/package/kilnConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/kilnConfigVersion.cmake"
              cmake/KilnAddKernels.cmake cmake/KilnCpuinfo.cmake cmake/KilnKernels.cmake
        DESTINATION "${package_dir}")
# As source, so that building and installing Kiln needs neither C++ nor Google Benchmark.
install(FILES bench/driver.cc bench/driver.h DESTINATION "${package_dir}/bench")

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/kiln.pc.in package/kiln.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/kiln.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The Kiln project")
  set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its headers and CMake package, and the kiln command.")
  set(CPACK_SYSTEM_NAME "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(needs_cpuinfo)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libcpuinfo-dev)
  endif()
  include(CPack)
endif()
