// Runs Kiln's operators on a pthreadpool. Link that library yourself.
#ifndef KILN_PTHREADPOOL_H
#define KILN_PTHREADPOOL_H

#include <kiln/base.h>
#include <pthreadpool.h>

static inline void kiln_pthreadpool_run(void* pool, void (*task)(void*, size_t), void* context,
                                        size_t tasks) {
  pthreadpool_parallelize_1d((pthreadpool_t)pool, task, context, tasks, 0);
}

// Size the pool with kiln_available_cpus(): pthreadpool_create(0) ignores affinity and quotas. A
// task of the pool must not start an operator on that same pool, which would hang.
static inline kiln_threads kiln_pthreadpool_threads(pthreadpool_t pool) {
  const kiln_threads threads = {pthreadpool_get_threads_count(pool), pool, kiln_pthreadpool_run};
  return threads;
}

static inline void kiln_pthreadpool_no_task(void* context, size_t index) {
  (void)context;
  (void)index;
}

// Sends the workers to sleep until the next operator. Otherwise they spin for many milliseconds
// after the pool's creation and after each operator, which suits only the gaps between layers.
static inline void kiln_pthreadpool_rest(pthreadpool_t pool) {
  pthreadpool_parallelize_1d(pool, kiln_pthreadpool_no_task, NULL,
                             pthreadpool_get_threads_count(pool), PTHREADPOOL_FLAG_YIELD_WORKERS);
}

#endif  // KILN_PTHREADPOOL_H
