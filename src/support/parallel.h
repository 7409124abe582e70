// Spreads work over the caller's threads, in the caller's floating-point mode.
#ifndef KILN_SUPPORT_PARALLEL_H
#define KILN_SUPPORT_PARALLEL_H

#include <kiln/base.h>

// From 1 to 1024.
size_t kiln_thread_count(const kiln_threads* threads);

// Runs jobs 0 to jobs - 1. No two running jobs have the same slot, which is below both the thread
// count and `jobs`, so that it can index scratch memory.
void kiln_parallel_jobs(const kiln_threads* threads, size_t jobs,
                        void (*job)(const void* context, size_t slot, size_t index),
                        const void* context);

// Covers 0 to count - 1 with at most one range a thread, each starting at a multiple of `grain`:
// the least work that is worth waking a thread for.
void kiln_parallel_ranges(const kiln_threads* threads, size_t count, size_t grain,
                          void (*range)(const void* context, size_t begin, size_t end),
                          const void* context);

typedef struct {
  size_t first, count;
} kiln_range;

// Share `index` of `size` elements that are dealt out as evenly as whole units allow. There must be
// no more shares than units. The first is the largest.
kiln_range kiln_share(size_t size, size_t unit, size_t shares, size_t index);

#endif  // KILN_SUPPORT_PARALLEL_H
