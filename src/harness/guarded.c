#define _DEFAULT_SOURCE  // for MAP_ANONYMOUS

#include "harness/guarded.h"

#include <stdio.h>
#include <stdlib.h>

enum { GUARD = 64 << 10 };  // a whole number of pages everywhere

#ifdef __wasm__
static char* map(size_t bytes) { return aligned_alloc(GUARD, bytes); }
static void unmap(char* start, size_t bytes) { (void)bytes, free(start); }
#else
#include <sys/mman.h>

static char* map(size_t bytes) {
  // qemu 7.2 wrongly faults on the masked-off lanes of an AVX2 load, so runs under it set this.
  const int access = getenv("KILN_READABLE_GUARDS") != NULL ? PROT_READ : PROT_NONE;
  char* all = mmap(NULL, GUARD + bytes + GUARD, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED || mprotect(all + GUARD, bytes, PROT_READ | PROT_WRITE) != 0) return NULL;
  return all + GUARD;
}
static void unmap(char* start, size_t bytes) { munmap(start - GUARD, GUARD + bytes + GUARD); }
#endif

void* kiln_guarded_take(kiln_guarded* memory, size_t bytes, bool at_end) {
  if (memory->start == NULL || memory->capacity < bytes) {
    kiln_guarded_release(memory);
    memory->capacity = (bytes / GUARD + 1) * GUARD;
    memory->start = map(memory->capacity);
    if (memory->start == NULL) {
      (void)fprintf(stderr, "kiln harness: out of memory for %zu bytes\n", bytes);
      abort();
    }
  }
  return at_end ? memory->start + memory->capacity - bytes : memory->start;
}

void kiln_guarded_release(kiln_guarded* memory) {
  if (memory->start != NULL) unmap(memory->start, memory->capacity);
  *memory = (kiln_guarded){0};
}
