#include <kiln/cpus.h>

#include "dispatch/system_files.h"
#include "support/sizes.h"
#include "support/system.h"

size_t kiln_available_cpus(void) {
#ifdef __linux__
  return kiln_min(kiln_system_cpus(), kiln_quota_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
#else
  return kiln_system_cpus();
#endif
}
