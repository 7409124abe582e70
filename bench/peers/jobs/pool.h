#ifndef KILN_BENCH_PEERS_POOL_H
#define KILN_BENCH_PEERS_POOL_H

#include <kiln/pthreadpool.h>

// Kiln's threads in a race.
class Pool {
 public:
  explicit Pool(size_t count)
      : pool_(pthreadpool_create(count)), threads_(kiln_pthreadpool_threads(pool_)) {}
  Pool(const Pool&) = delete;
  ~Pool() { pthreadpool_destroy(pool_); }

  const kiln_threads* threads() const { return &threads_; }

  // Otherwise the workers would spin through the next competitor's slice.
  void put_to_sleep() const { kiln_pthreadpool_rest(pool_); }

 private:
  pthreadpool_t pool_;
  kiln_threads threads_;
};

#endif  // KILN_BENCH_PEERS_POOL_H
