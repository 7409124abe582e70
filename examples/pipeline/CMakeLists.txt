include(../photo/photo.cmake)
add_executable(pipeline main.c filters.c picture.c stages.c)
kiln_own_target(pipeline)
target_link_libraries(pipeline PRIVATE kiln::kiln kiln_photo m)
