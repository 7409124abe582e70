#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN

#include <errno.h>
#include <malloc.h>
#include <windows.h>

#include "support/system.h"

void mutex_start(mutex* lock) { InitializeSRWLock((SRWLOCK*)lock); }
void mutex_lock(mutex* lock) { AcquireSRWLockExclusive((SRWLOCK*)lock); }
void mutex_unlock(mutex* lock) { ReleaseSRWLockExclusive((SRWLOCK*)lock); }

void* allocate_aligned(size_t bytes) { return _aligned_malloc(bytes, 64); }
void deallocate(void* memory) { _aligned_free(memory); }

uint64_t nanoseconds_now(void) {
  LARGE_INTEGER now, frequency;
  QueryPerformanceCounter(&now);
  QueryPerformanceFrequency(&frequency);
  return (uint64_t)((double)now.QuadPart * 1e9 / (double)frequency.QuadPart);
}

FILE* open_to_append(const char* path) {
  wchar_t wide[4096];
  if (MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, sizeof wide / sizeof *wide) != 0)
    return _wfopen(wide, L"abN");
  errno = ENAMETOOLONG;
  return NULL;
}
#endif
