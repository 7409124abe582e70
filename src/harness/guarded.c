#include "harness/guarded.h"

#include <stdio.h>
#include <stdlib.h>

#include "harness/system.h"

void* kiln_guarded_take(kiln_guarded* memory, size_t bytes, bool at_end) {
  if (memory->start == NULL || memory->capacity < bytes) {
    kiln_guarded_release(memory);
    memory->capacity = (bytes / KILN_GUARD_BYTES + 1) * KILN_GUARD_BYTES;
    memory->start = kiln_map_guarded(memory->capacity);
    if (memory->start == NULL) {
      (void)fprintf(stderr, "kiln harness: out of memory for %zu bytes\n", bytes);
      abort();
    }
  }
  return at_end ? memory->start + memory->capacity - bytes : memory->start;
}

void kiln_guarded_release(kiln_guarded* memory) {
  if (memory->start != NULL) kiln_unmap_guarded(memory->start, memory->capacity);
  *memory = (kiln_guarded){0};
}
