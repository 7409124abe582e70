// All that the library asks of the operating system beyond standard C. Each system has one file.
#ifndef KILN_SUPPORT_SYSTEM_H
#define KILN_SUPPORT_SYSTEM_H

#include <stddef.h>

// `bytes` is a multiple of `alignment`. NULL if memory runs out.
void* kiln_system_allocate(size_t alignment, size_t bytes);
void kiln_system_free(void* memory);

// Those that this process may run on; at least 1.
size_t kiln_system_cpus(void);

// Asks for the use of AMX's tiles. Returns 0 or an errno.
int kiln_system_request_tiles(void);

#endif  // KILN_SUPPORT_SYSTEM_H
