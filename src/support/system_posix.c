// Linux, and what serves macOS, the BSDs and WASI as well.
#ifndef _WIN32
#define _GNU_SOURCE  // for sched_getaffinity and syscall

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/system.h"

#ifdef __linux__
#include <sched.h>
#include <sys/syscall.h>
#endif

void* kiln_system_allocate(size_t alignment, size_t bytes) {
  return aligned_alloc(alignment, bytes);
}
void kiln_system_free(void* memory) { free(memory); }

size_t kiln_system_cpus(void) {
#ifdef __linux__
  cpu_set_t allowed[8192 / CPU_SETSIZE];  // the call fails if the kernel counts more CPUs than fit
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
  return (size_t)CPU_COUNT_S(sizeof allowed, allowed);
#else
  const long online = sysconf(_SC_NPROCESSORS_ONLN);
  return online > 1 ? (size_t)online : 1;
#endif
}

int kiln_system_request_tiles(void) {
#if defined(__linux__) && defined(__x86_64__)
  const long request_permission = 0x1023, tile_data = 18;  // older headers lack their names
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0 ? 0 : errno;
#else
  return ENOSYS;
#endif
}
#endif
