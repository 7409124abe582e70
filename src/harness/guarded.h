// Memory between two unmapped pages.
#ifndef KILN_HARNESS_GUARDED_H
#define KILN_HARNESS_GUARDED_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  char* start;
  size_t capacity;
} kiln_guarded;

// `bytes` that touch the unmapped page after them, or else the one before. Start from a zeroed
// struct; taking again reuses the mapping where it can. WebAssembly has no unmapped pages.
void* kiln_guarded_take(kiln_guarded* memory, size_t bytes, bool at_end);
void kiln_guarded_release(kiln_guarded* memory);

#ifdef __cplusplus
}
#endif

#endif  // KILN_HARNESS_GUARDED_H
