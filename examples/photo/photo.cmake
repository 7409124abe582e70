# The library kiln_photo, for the examples that read photographs.
include_guard(GLOBAL)
find_library(STB_LIBRARY stb REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
add_library(kiln_photo STATIC "${CMAKE_CURRENT_LIST_DIR}/photo.c")
target_include_directories(kiln_photo PUBLIC "${CMAKE_CURRENT_LIST_DIR}")
target_link_libraries(kiln_photo PUBLIC kiln::kiln ${STB_LIBRARY} PRIVATE ${EXIF_LIBRARY})
target_compile_options(kiln_photo PRIVATE -Wall -Wextra $<$<BOOL:${KILN_WERROR}>:-Werror>)
