// Runs Kiln's operators on a pthreadpool. Link that library yourself.
#ifndef KILN_PTHREADPOOL_H
#define KILN_PTHREADPOOL_H

#include <kiln/base.h>
#include <pthreadpool.h>

static inline void kiln_pthreadpool_run(void* pool, void (*task)(void*, size_t), void* context,
                                        size_t tasks) {
  pthreadpool_parallelize_1d((pthreadpool_t)pool, task, context, tasks, 0);
}

// Size the pool from sched_getaffinity: pthreadpool_create(0) ignores affinity, and its threads
// spin. A task of the pool must not start an operator on that same pool, which would hang.
static inline kiln_threads kiln_pthreadpool_threads(pthreadpool_t pool) {
  const kiln_threads threads = {pthreadpool_get_threads_count(pool), pool, kiln_pthreadpool_run};
  return threads;
}

#endif  // KILN_PTHREADPOOL_H
