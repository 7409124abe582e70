find_library(STB_LIBRARY stb REQUIRED)
add_executable(pipeline main.c filters.c picture.c stages.c)
kiln_own_target(pipeline)
target_link_libraries(pipeline PRIVATE kiln::kiln ${STB_LIBRARY} m)
