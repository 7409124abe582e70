// The timing loop, and the two jobs that mark the speed of memory.
#include "job.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

extern "C" {

// The fastest call, in seconds, of `calls` or more that together last at least `seconds`.
double job_time(Job* job, size_t calls, double seconds) {
  using Clock = std::chrono::steady_clock;
  double fastest = INFINITY;
  for (size_t call = 0; call < calls || seconds > 0; call++) {
    const auto start = Clock::now();
    job->run();
    const double elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    fastest = std::min(fastest, elapsed);
    seconds -= elapsed;
  }
  job->rest();
  return fastest;
}

void job_fetch(Job* job) { job->fetch(); }
const char* job_note(const Job* job) { return job->note.c_str(); }
const char* job_error() { return job_failure.c_str(); }
void job_destroy(Job* job) { delete job; }

Job* memset_job(void* output, size_t bytes) {
  return new Job{[=] { std::memset(output, 0, bytes); }};
}

Job* memcpy_job(void* output, const void* input, size_t bytes) {
  return new Job{[=] { std::memcpy(output, input, bytes); }};
}
}
