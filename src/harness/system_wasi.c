// WebAssembly has no unmapped pages and no processes, so a crash ends the program.
#ifdef __wasm__
#define _POSIX_C_SOURCE 200809L  // for clock_gettime

#include <stdlib.h>
#include <time.h>

#include "harness/system.h"

char* kiln_map_guarded(size_t bytes) { return aligned_alloc(KILN_GUARD_BYTES, bytes); }
void kiln_unmap_guarded(char* start, size_t bytes) { (void)bytes, free(start); }

kiln_crash kiln_run_surviving(void (*work)(void* state), void* state, size_t bytes) {
  (void)bytes;
  work(state);
  return (kiln_crash){0};
}

double kiln_seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
#endif
