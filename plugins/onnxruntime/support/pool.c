#include "support/pool.h"

#include <stdlib.h>
#include <string.h>

#include "support/failure.h"

typedef struct pool_entry {
  struct pool_entry* older;
  void (*release)(void* handle);
  void* handle;
  max_align_t payload[];
} pool_entry;

static _Noreturn void fail_for_memory(double bytes) {
  fail(ORT_FAIL, "out of memory: %.0f more bytes were needed", bytes);
}

void* pool_take(pool* owner, size_t count, size_t size) {
  size_t bytes;
  pool_entry* entry = NULL;
  if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX - sizeof *entry) {
    entry = calloc(1, sizeof *entry + bytes);
  }
  if (entry == NULL) fail_for_memory((double)count * (double)size);
  entry->older = owner->newest;
  owner->newest = entry;
  return entry->payload;
}

const char* pool_copy_text(pool* owner, const char* text) {
  const size_t bytes = strlen(text) + 1;
  return memcpy(TAKE(owner, char, bytes), text, bytes);
}

void** pool_hold(pool* owner, void (*release)(void* handle)) {
  pool_take(owner, 0, 0);
  owner->newest->release = release;
  return &owner->newest->handle;
}

void pool_release(pool* owner) {
  pool_entry* entry = owner->newest;
  owner->newest = NULL;  // first, since the pool may itself lie in one of its entries
  while (entry != NULL) {
    pool_entry* older = entry->older;
    if (entry->handle != NULL) entry->release(entry->handle);
    free(entry);
    entry = older;
  }
}

void* allocate(size_t bytes) {
  void* memory = allocate_aligned(bytes > 0 ? bytes : 1);
  if (memory == NULL) fail_for_memory((double)bytes);
  return memory;
}
