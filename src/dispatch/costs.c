// To add a kind of machine, run `kiln tune --operation cost` on it.
#include "dispatch/costs.h"

#include <string.h>

// From a Skylake-SP. Intel's later servers have a last cache that is as far away.
static const kiln_costs xeon_avx512 = {.far_line = 2.7,
                                       .memory_line = 6.4,
                                       .transform = 2.6,
                                       .transpose = 0.12,
                                       .call = 80,
                                       .clock = 1};
static const kiln_costs xeon = {
    .far_line = 4, .memory_line = 11, .transform = 3, .transpose = 0.21, .call = 80, .clock = 1};

// Fitted to the plans that were fastest on a Zen 3 with AVX2.
static const kiln_costs others = {.far_line = 1.4,
                                  .memory_line = 5.2,
                                  .transform = 2.2,
                                  .transpose = 0.2,
                                  .call = 45,
                                  .clock = 1};

// Likewise on a Zen 4 with AVX-512, which is the only CPU of its family to have that.
static const kiln_costs zen4_avx512 = {.far_line = 0.7,
                                       .memory_line = 4,
                                       .transform = 2.2,
                                       .transpose = 0.12,
                                       .call = 55,
                                       .clock = 0.5};

static bool is_of_family(const kiln_table_info* info, const char* family) {
  return info->cpu_id != NULL && strncmp(info->cpu_id, family, strlen(family)) == 0;
}

kiln_costs kiln_shipped_costs(const kiln_table_info* info) {
  if (info->lanes == 16 && is_of_family(info, "AuthenticAMD-25-")) return zen4_avx512;
  if (strstr(info->cpu.name, "Xeon") == NULL) return others;
  return info->lanes == 16 ? xeon_avx512 : xeon;
}
