// The memory that runs work in. A session's regions share it, and it has one arena for each run
// that was ever under way at once.
#ifndef KILN_ORT_PROVIDER_ARENAS_H
#define KILN_ORT_PROVIDER_ARENAS_H

#include "support/system.h"

typedef struct arena {
  char* memory;
  size_t bytes;
  struct arena* next;
} arena;

typedef struct {
  mutex lock;
  arena* idle;
} arenas;

// Sets *borrowed before it may fail, so that the caller can give it back in any case.
void borrow_arena(arenas* from, size_t bytes, arena** borrowed);
void return_arena(arenas* to, arena* borrowed);
void release_arenas(arenas* all);

#endif  // KILN_ORT_PROVIDER_ARENAS_H
