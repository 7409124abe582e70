# KILN_SANITIZE, for the presets asan and tsan. The options reach every target defined later.
if(KILN_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined)
  # Traps and outlined checks keep the unrolled kernels quick to compile; ASan reports a trap's
  # line. The tests themselves, in C++, are not instrumented, for the same reason.
  set(flags ${sanitizers} -fsanitize-undefined-trap-on-error
            $<$<C_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>
            $<$<C_COMPILER_ID:Clang>:-fsanitize-address-outline-instrumentation>)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${flags};-g1>")
  file(WRITE "${PROJECT_BINARY_DIR}/CTestCustom.cmake"
       "set(ENV{ASAN_OPTIONS} handle_sigill=1:allocator_may_return_null=1:\$ENV{ASAN_OPTIONS})\n")
elseif(KILN_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
  add_compile_options(${sanitizers} -g1)
else()
  message(FATAL_ERROR "Kiln: unknown KILN_SANITIZE '${KILN_SANITIZE}'; valid: address, thread")
endif()
# Forced inlining would multiply the checks in a kernel, and the time to compile it by four.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-O1;-Dalways_inline=unused>")
add_link_options(${sanitizers})
