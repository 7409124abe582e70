#include "dispatch/cpu.h"

#include "dispatch/detect.h"

kiln_cpu kiln_detect_cpu(void) {
  kiln_cpu cpu = {"unknown", 32 << 10, 512 << 10, 8 << 20, KILN_START_CPUINFO()};
#ifndef KILN_WITHOUT_CPUINFO
  if (!cpu.detected) return cpu;
  // Any of these can be NULL after a good start, as under emulators.
  const struct cpuinfo_package* package = cpuinfo_get_package(0);
  const struct cpuinfo_cache* l1 = cpuinfo_get_l1d_cache(0);
  const struct cpuinfo_cache* l2 = cpuinfo_get_l2_cache(0);
  const struct cpuinfo_cache* l3 = cpuinfo_get_l3_cache(0);
  if (package != NULL && package->name[0] != '\0') cpu.name = package->name;
  if (l1 != NULL && l1->size != 0) cpu.l1_bytes = l1->size;
  if (l2 != NULL && l2->size != 0) {
    cpu.l2_bytes = l2->size;
    cpu.l3_bytes = l3 != NULL ? l3->size : 0;
  }
#endif
  return cpu;
}
