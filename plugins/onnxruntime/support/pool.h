// Memory and handles that are all released at once.
#ifndef KILN_ORT_SUPPORT_POOL_H
#define KILN_ORT_SUPPORT_POOL_H

#include <stddef.h>

#include "support/system.h"

typedef struct {
  struct pool_entry* newest;
} pool;

// Zeroed memory. Fails if there is none.
void* pool_take(pool* owner, size_t count, size_t size);
#define TAKE(owner, type, count) ((type*)pool_take(owner, count, sizeof(type)))

const char* pool_copy_text(pool* owner, const char* text);

// A place for a handle, which `release` gets when the pool goes, unless it is NULL by then.
void** pool_hold(pool* owner, void (*release)(void* handle));

void pool_release(pool* owner);

// Memory that is not zeroed, and starts on a cache line, for deallocate(). Fails if there is none.
void* allocate(size_t bytes);

#endif  // KILN_ORT_SUPPORT_POOL_H
