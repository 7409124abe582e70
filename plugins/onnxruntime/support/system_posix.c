#ifndef _WIN32
#include <stdlib.h>
#include <time.h>

#include "support/system.h"

void mutex_start(mutex* lock) { pthread_mutex_init(lock, NULL); }
void mutex_lock(mutex* lock) { pthread_mutex_lock(lock); }
void mutex_unlock(mutex* lock) { pthread_mutex_unlock(lock); }

void* allocate_aligned(size_t bytes) {
  void* memory = NULL;
  return posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}

void deallocate(void* memory) { free(memory); }

uint64_t nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

FILE* open_to_append(const char* path) { return fopen(path, "ae"); }
#endif
