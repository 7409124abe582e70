#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN

#include <errno.h>
#include <malloc.h>
#include <windows.h>

#include "support/system.h"

void* kiln_system_allocate(size_t alignment, size_t bytes) {
  return _aligned_malloc(bytes, alignment);
}
void kiln_system_free(void* memory) { _aligned_free(memory); }

// The mask is 0 for a process that spans several groups of 64 processors.
size_t kiln_system_cpus(void) {
  DWORD_PTR allowed, present;
  if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present)) return 1;
  const DWORD count = allowed != 0 ? (DWORD)__builtin_popcountll(allowed)
                                   : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return count > 1 ? count : 1;
}

int kiln_system_request_tiles(void) { return ENOSYS; }
#endif
