// Runs Kiln's operators on OpenMP's threads. Compile with -fopenmp.
#ifndef KILN_OPENMP_H
#define KILN_OPENMP_H

#include <kiln/base.h>
#include <omp.h>

static inline void kiln_openmp_run(void* pool, void (*task)(void*, size_t), void* context,
                                   size_t tasks) {
  (void)pool;
#pragma omp parallel for num_threads((int)tasks) schedule(static, 1)
  for (size_t index = 0; index < tasks; index++) task(context, index);
}

// A count of 0 takes omp_get_max_threads().
static inline kiln_threads kiln_openmp_threads(size_t count) {
  const kiln_threads threads = {count ? count : (size_t)omp_get_max_threads(), NULL,
                                kiln_openmp_run};
  return threads;
}

#endif  // KILN_OPENMP_H
