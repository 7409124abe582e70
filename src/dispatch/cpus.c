#define _GNU_SOURCE  // for sched_getaffinity

#include <kiln/cpus.h>
#include <unistd.h>

#include "dispatch/system_files.h"
#include "support/sizes.h"

#ifdef __linux__
#include <sched.h>

size_t kiln_available_cpus(void) {
  cpu_set_t allowed[8192 / CPU_SETSIZE];  // the call fails if the kernel counts more CPUs than fit
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
  return kiln_min((size_t)CPU_COUNT_S(sizeof allowed, allowed),
                  kiln_quota_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
#else
size_t kiln_available_cpus(void) {
  const long online = sysconf(_SC_NPROCESSORS_ONLN);
  return online > 1 ? (size_t)online : 1;
}
#endif
