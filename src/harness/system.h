// All that the harness asks of the operating system beyond standard C. Each system has one file.
#ifndef KILN_HARNESS_SYSTEM_H
#define KILN_HARNESS_SYSTEM_H

#include "harness/check.h"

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

// kiln_check_with_progress(), so that a crash ends only the check. The result counts only if
// `progress` is not finished.
kiln_crash kiln_check_surviving(kiln_subject subject, const size_t* shape, kiln_progress* progress);

// On a clock that only goes forward.
double kiln_seconds_now(void);

#endif  // KILN_HARNESS_SYSTEM_H
