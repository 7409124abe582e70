# Adds NAME_${suffix} for the command line and for each test program NAME, linked with the objects of
# `model`. Objects come before archives, so the linker takes its kernels and its detection instead
# of the static library's. They are built only on request, by scripts/test isas.
function(kiln_add_modelled_programs model suffix)
  get_directory_property(programs DIRECTORY .. BUILDSYSTEM_TARGETS)
  list(FILTER programs INCLUDE REGEX "_test$")
  foreach(program IN LISTS programs)
    get_target_property(libraries ${program} LINK_LIBRARIES)
    add_executable(${program}_${suffix} $<TARGET_OBJECTS:${program}>)
    set_target_properties(${program}_${suffix} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(${program}_${suffix} PRIVATE ${model} ${libraries})
  endforeach()

  add_executable(kiln_${suffix} $<TARGET_OBJECTS:kiln_tool>)
  set_target_properties(kiln_${suffix} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(kiln_${suffix} PRIVATE ${model} kiln::cli)
endfunction()
