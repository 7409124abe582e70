// What Linux says about the machine in /proc and /sys. The paths are arguments so that tests can
// supply folders of their own.
#ifndef KILN_DISPATCH_SYSTEM_FILES_H
#define KILN_DISPATCH_SYSTEM_FILES_H

#include <kiln/table.h>

#ifdef __cplusplus
extern "C" {
#endif

// The CPUs' worth of time, rounded up, that the tightest quota on this process grants; SIZE_MAX if
// there is none. `memberships` is /proc/self/cgroup, and `mount` is /sys/fs/cgroup.
size_t kiln_quota_cpus(const char* memberships, const char* mount);

// Takes the sizes of the data caches from a folder such as /sys/devices/system/cpu/cpu0. False,
// with `cpu` unchanged, unless that gives the first two levels.
bool kiln_read_caches(const char* folder, kiln_cpu* cpu);

#ifdef __cplusplus
}
#endif

#endif  // KILN_DISPATCH_SYSTEM_FILES_H
