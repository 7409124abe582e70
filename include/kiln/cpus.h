// How many threads are worth starting.
#ifndef KILN_CPUS_H
#define KILN_CPUS_H

#include <kiln/base.h>

// The CPUs that this thread's affinity allows, or fewer if a cgroup's quota grants less time than
// that, rounded up. At least 1. On Linux each call reads /proc/self/cgroup and /sys/fs/cgroup; Kiln
// itself never calls it.
KILN_API size_t kiln_available_cpus(void);

#endif  // KILN_CPUS_H
