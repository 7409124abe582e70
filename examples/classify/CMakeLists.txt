# An image classifier on Kiln's public interface. scripts/classify runs it; see docs/networks.md.
find_package(ZLIB REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
include(../photo/photo.cmake)

add_library(classify_network STATIC network.c weights_file.c)
set_target_properties(classify_network PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(classify_network PUBLIC .)
target_link_libraries(classify_network PUBLIC kiln::kiln m PRIVATE ZLIB::ZLIB)

add_executable(classify main.c)
target_link_libraries(classify PRIVATE classify_network kiln_photo ${PTHREADPOOL_LIBRARY})

foreach(target classify_network classify)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${KILN_WERROR}>:-Werror>)
endforeach()
