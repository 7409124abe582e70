#include "support/parallel.h"

#include <stdatomic.h>

#include "support/float_mode.h"
#include "support/sizes.h"

enum { MAX_THREADS = 1024 };

size_t kiln_thread_count(const kiln_threads* threads) {
  return threads == NULL ? 1 : kiln_min(kiln_max(threads->count, 1), MAX_THREADS);
}

typedef struct {
  void (*job)(const void* context, size_t slot, size_t index);
  const void* context;
  size_t jobs;
  kiln_float_mode mode;  // the caller's, in which every job runs so that threads change no bit
  atomic_size_t next;
} job_queue;

// A task's first job is its own index, so a thread tends to meet the same rows in the next layer.
static void drain(void* opaque, size_t slot) {
  job_queue* queue = opaque;
  const kiln_float_mode own = kiln_float_mode_get();
  if (own != queue->mode) kiln_float_mode_set(queue->mode);
  for (size_t index = slot; index < queue->jobs;
       index = atomic_fetch_add_explicit(&queue->next, 1, memory_order_relaxed)) {
    queue->job(queue->context, slot, index);
  }
  if (own != queue->mode) kiln_float_mode_set(own);
}

void kiln_parallel_jobs(const kiln_threads* threads, size_t jobs,
                        void (*job)(const void* context, size_t slot, size_t index),
                        const void* context) {
  const size_t tasks = kiln_min(kiln_thread_count(threads), jobs);
  if (tasks <= 1) {
    for (size_t index = 0; index < jobs; index++) job(context, 0, index);
    return;
  }
  job_queue queue = {job, context, jobs, kiln_float_mode_get(), tasks};
  threads->run(threads->pool, drain, &queue, tasks);
}

typedef struct {
  void (*range)(const void* context, size_t begin, size_t end);
  const void* context;
  size_t count, step;
} range_split;

static void run_range(const void* opaque, size_t slot, size_t index) {
  (void)slot;
  const range_split* split = opaque;
  const size_t begin = index * split->step;
  split->range(split->context, begin, begin + kiln_min(split->step, split->count - begin));
}

void kiln_parallel_ranges(const kiln_threads* threads, size_t count, size_t grain,
                          void (*range)(const void* context, size_t begin, size_t end),
                          const void* context) {
  if (count == 0) return;
  const size_t step = kiln_round_up(kiln_divide_up(count, kiln_thread_count(threads)), grain);
  const range_split split = {range, context, count, step};
  kiln_parallel_jobs(threads, kiln_divide_up(count, step), run_range, &split);
}

kiln_range kiln_share(size_t size, size_t unit, size_t shares, size_t index) {
  if (shares == 1) return (kiln_range){0, size};
  const size_t units = kiln_divide_up(size, unit);
  const size_t each = units / shares;
  const size_t larger = units % shares;
  const size_t first = (index * each + kiln_min(index, larger)) * unit;
  return (kiln_range){first, kiln_min((each + (index < larger)) * unit, size - first)};
}
