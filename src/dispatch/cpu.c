#include "dispatch/cpu.h"

#include <stdatomic.h>
#include <stdio.h>

#include "dispatch/detect.h"
#include "dispatch/system_files.h"

#if defined(__arm__) || defined(__aarch64__)
#define KILN_ON_ARM
#endif

static const kiln_cpu typical = {"unknown", 32 << 10, 512 << 10, 8 << 20, false};

#ifdef KILN_WITHOUT_CPUINFO
kiln_cpu kiln_detect_cpu(void) { return typical; }
#else

// cpuinfo prints an error for each of these that it cannot open, and cannot be told not to.
static bool cpuinfo_has_its_files(void) {
#ifdef __linux__
  static const char* const paths[] = {
      "/proc/cpuinfo",
#ifdef KILN_ON_ARM  // on x86 it does well without these
      "/sys/devices/system/cpu/possible",
      "/sys/devices/system/cpu/present",
#endif
  };
  static atomic_bool seen;  // it reads them only once
  for (size_t i = 0; i < sizeof paths / sizeof *paths && !atomic_load(&seen); i++) {
    FILE* file = fopen(paths[i], "re");
    if (file == NULL) return false;
    (void)fclose(file);
  }
  atomic_store(&seen, true);
#endif
  return true;
}

bool kiln_start_cpuinfo(void) { return cpuinfo_has_its_files() && cpuinfo_initialize(); }

kiln_cpu kiln_detect_cpu(void) {
  kiln_cpu cpu = typical;
  cpu.detected = kiln_start_cpuinfo();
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
#if defined(KILN_ON_ARM) && defined(__linux__)
  // Here cpuinfo's sizes come from a table of cores. Its first processor is of the fastest kind.
  const struct cpuinfo_processor* first = cpuinfo_get_processor(0);
  char folder[48];
  (void)snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d",
                 first != NULL ? first->linux_id : 0);
  cpu.detected = kiln_read_caches(folder, &cpu);
#endif
  return cpu;
}
#endif

#ifdef KILN_ON_ARM
// The register that names a core's maker, design and revision; 0 if unknown. cpuinfo comes first,
// since it gives the fastest core's wherever this thread runs.
static unsigned read_midr(void) {
  uint64_t midr = 0;
#ifndef KILN_WITHOUT_CPUINFO
  const struct cpuinfo_core* core = kiln_start_cpuinfo() ? cpuinfo_get_core(0) : NULL;
  if (core != NULL) midr = core->midr;
#endif
#ifdef __aarch64__
  const bool linux_answers = kiln_hwcap_bit(1, 11);  // HWCAP_CPUID
  if (midr == 0 && linux_answers) __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
#endif
  return (unsigned)midr;
}
#endif

// The stepping counts, since it is all that tells Skylake's Xeons from two later generations.
const char* kiln_identify_cpu(char buffer[KILN_CPU_ID_BYTES]) {
  buffer[0] = '\0';
#if defined(__x86_64__)
  unsigned vendor[3];
  unsigned signature;
  unsigned unused[3];
  __cpuid(0, unused[0], vendor[0], vendor[2], vendor[1]);
  __cpuid(1, signature, unused[0], unused[1], unused[2]);
  const unsigned family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
  const unsigned model = (signature >> 4 & 0xF) | (signature >> 12 & 0xF0);
  (void)snprintf(buffer, KILN_CPU_ID_BYTES, "%.12s-%u-%u-%u", (const char*)vendor, family, model,
                 signature & 0xF);
#elif defined(KILN_ON_ARM)
  const unsigned midr = read_midr();
  if (midr != 0) (void)snprintf(buffer, KILN_CPU_ID_BYTES, "MIDR-%08x", midr);
#endif
  return buffer[0] != '\0' ? buffer : NULL;
}
