# libFuzzer programs for the sanitize suite. Each compiles its reader again, with coverage; objects
# come before archives, so the linker takes that copy.
set(profile_sources src/dispatch/profile.c src/dispatch/pins.c)
set(layers_sources tools/kiln/tune_layers_file.c tools/kiln/tune_layers_label.c)
foreach(reader IN ITEMS profile layers)
  set(sources ${${reader}_sources} src/dispatch/profile_text.c)
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
  add_executable(fuzz_${reader} ${reader}.c ${sources})
  kiln_own_target(fuzz_${reader})
  target_include_directories(fuzz_${reader} PRIVATE "${PROJECT_SOURCE_DIR}/tools/kiln")
  target_compile_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${reader} PRIVATE kiln -fsanitize=fuzzer)
endforeach()
