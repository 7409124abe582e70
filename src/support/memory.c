#include "support/memory.h"

#include <string.h>

#include "support/error.h"
#include "support/sizes.h"
#include "support/system.h"

void* kiln_allocate(size_t bytes, const char* purpose) {
  const size_t rounded = kiln_round_up(kiln_max(bytes, 1), KILN_CACHE_LINE);
  void* memory = rounded <= PTRDIFF_MAX ? kiln_system_allocate(KILN_CACHE_LINE, rounded) : NULL;
  if (memory == NULL) kiln_error_set("out of memory: %zu bytes for %s", bytes, purpose);
  return memory;
}

void* kiln_allocate_zeroed(size_t bytes, const char* purpose) {
  void* memory = kiln_allocate(bytes, purpose);
  return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

void kiln_free(void* memory) { kiln_system_free(memory); }
