#define _DEFAULT_SOURCE  // for madvise

#include "support/memory.h"

#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "support/error.h"
#include "support/sizes.h"

#define HUGE_PAGE ((size_t)2 << 20)

void* kiln_allocate(size_t bytes, const char* purpose) {
  const size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : KILN_CACHE_LINE;
  const size_t rounded = kiln_round_up(kiln_max(bytes, 1), alignment);
  void* memory = rounded <= PTRDIFF_MAX ? aligned_alloc(alignment, rounded) : NULL;
  if (memory == NULL) {
    kiln_error_set("out of memory: %zu bytes for %s", bytes, purpose);
    return NULL;
  }
#ifdef __linux__
  // Packed weights are streamed whole on every run: huge pages spare the faults and TLB misses.
  if (bytes >= HUGE_PAGE) (void)madvise(memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
#endif
  return memory;
}

void* kiln_allocate_zeroed(size_t bytes, const char* purpose) {
  void* memory = kiln_allocate(bytes, purpose);
  return memory != NULL ? memset(memory, 0, bytes) : NULL;
}
