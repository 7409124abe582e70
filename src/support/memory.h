// The library's one source of memory.
#ifndef KILN_SUPPORT_MEMORY_H
#define KILN_SUPPORT_MEMORY_H

#include <stddef.h>

// Uninitialised, aligned to a cache line, and released with kiln_free(). On failure it returns NULL
// and sets the error, which names `purpose`.
void* kiln_allocate(size_t bytes, const char* purpose);
void* kiln_allocate_zeroed(size_t bytes, const char* purpose);
void kiln_free(void* memory);

#endif  // KILN_SUPPORT_MEMORY_H
