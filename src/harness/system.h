// All that the harness asks of the operating system beyond standard C. Each system has one file.
#ifndef KILN_HARNESS_SYSTEM_H
#define KILN_HARNESS_SYSTEM_H

#include <stddef.h>

enum { KILN_GUARD_BYTES = 64 << 10 };  // a whole number of pages everywhere

// A multiple of KILN_GUARD_BYTES, with as many unmapped on either side. NULL if memory runs out.
char* kiln_map_guarded(size_t bytes);
void kiln_unmap_guarded(char* start, size_t bytes);

typedef enum {
  KILN_STRAY_ACCESS,
  KILN_ILLEGAL_INSTRUCTION,
  KILN_OTHER_CRASH,
  KILN_NOT_STARTED
} kiln_crash_kind;

typedef struct {
  kiln_crash_kind kind;
  const char* words;  // the system's, for the last two kinds
} kiln_crash;

// Runs work(state), so that a crash ends only that. What it wrote to the `bytes` of its state is
// kept. The result means something only if the work did not finish, which its state must tell.
kiln_crash kiln_run_surviving(void (*work)(void* state), void* state, size_t bytes);

// On a clock that only goes forward.
double kiln_seconds_now(void);

#endif  // KILN_HARNESS_SYSTEM_H
