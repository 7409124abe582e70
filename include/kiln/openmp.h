// Runs Kiln's operators on OpenMP's threads. Compile with -fopenmp.
#ifndef KILN_OPENMP_H
#define KILN_OPENMP_H

#include <kiln/base.h>
#include <omp.h>

// `pool` holds the size of the team. That stays the same however few the tasks are, because the
// runtime ends the threads that a smaller team leaves out, and starts them again for a larger one.
static inline void kiln_openmp_run(void* pool, void (*task)(void*, size_t), void* context,
                                   size_t tasks) {
  const size_t kept = pool ? (size_t)(uintptr_t)pool : (size_t)omp_get_max_threads();
  const int team = (int)(kept > tasks ? kept : tasks);
#pragma omp parallel for num_threads(team) schedule(static, 1)
  for (size_t index = 0; index < tasks; index++) task(context, index);
}

// A count of 0 takes omp_get_max_threads(). OMP_WAIT_POLICY decides whether idle threads spin.
static inline kiln_threads kiln_openmp_threads(size_t count) {
  if (count == 0) count = (size_t)omp_get_max_threads();
  const uintptr_t team = count < 1024 ? count : 1024;  // Kiln never has more tasks
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced
  const kiln_threads threads = {count, (void*)team, kiln_openmp_run};
  return threads;
}

#endif  // KILN_OPENMP_H
