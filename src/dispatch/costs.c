// To add a kind of machine, run `kiln tune --operation cost` on it.
#include "dispatch/costs.h"

#include <string.h>

#include "support/costs.h"

// In the order of kiln_costs: far_line, memory_line, transform, transpose, call, clock.

// Measured on a Skylake-SP. Intel's later servers have a last cache that is as far away.
static const kiln_costs xeon_avx512 = {2.7, 6.4, 2.6, 0.12, 80, 1};
static const kiln_costs xeon = {4, 11, 3, 0.21, 80, 1};

// Fitted to the plans that were fastest, on several hundred random layers.
static const kiln_costs zen3 = {1.4, 5.2, 2.2, 0.2, 45, 1};
static const kiln_costs zen4_avx512 = {0.7, 4, 2.2, 0.12, 55, 0.5};
static const kiln_costs zen5_avx512 = {1.4, 5.2, 2.2, 0.06, 90, 1};

kiln_costs kiln_shipped_costs(const kiln_table_info* info) {
  if (info->lanes == 16 && kiln_is_of_family(info, KILN_ZEN_3_OR_4)) return zen4_avx512;
  if (info->lanes == 16 && kiln_is_of_family(info, KILN_ZEN_5)) return zen5_avx512;
  if (strstr(info->cpu.name, "Xeon") == NULL) return zen3;
  return info->lanes == 16 ? xeon_avx512 : xeon;
}
