// To add a kind of machine, run `kiln tune --operation cost` on it.
#include "dispatch/costs.h"

#include <string.h>

// From a Skylake-SP. Intel's later servers have a last cache that is as far away.
static const kiln_costs xeon_avx512 = {
    .far_line = 2.7, .memory_line = 6.4, .transform = 2.6, .transpose = 0.12, .call = 80};
static const kiln_costs xeon = {
    .far_line = 4, .memory_line = 11, .transform = 3, .transpose = 0.21, .call = 80};

// Fitted to the plans that were fastest on a Zen 3 with AVX2.
static const kiln_costs others = {
    .far_line = 1.4, .memory_line = 5.2, .transform = 2.2, .transpose = 0.2, .call = 45};

kiln_costs kiln_shipped_costs(const kiln_table_info* info) {
  if (strstr(info->cpu.name, "Xeon") == NULL) return others;
  return info->lanes == 16 ? xeon_avx512 : xeon;
}
