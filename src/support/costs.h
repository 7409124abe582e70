// The names of the planner's costs in a profile: "cost far_line -> 3200", in thousandths of a
// cycle.
#ifndef KILN_SUPPORT_COSTS_H
#define KILN_SUPPORT_COSTS_H

#include <kiln/table.h>
#include <string.h>

enum { KILN_COST_COUNT = 5, KILN_COST_UNITS = 1000 };

typedef struct {
  const char* name;
  double* cycles;
} kiln_named_cost;

static inline kiln_named_cost kiln_cost_at(kiln_costs* costs, size_t index) {
  const kiln_named_cost all[KILN_COST_COUNT] = {{"far_line", &costs->far_line},
                                                {"memory_line", &costs->memory_line},
                                                {"transform", &costs->transform},
                                                {"transpose", &costs->transpose},
                                                {"call", &costs->call}};
  return all[index];
}

#define KILN_ZEN_3_OR_4 "AuthenticAMD-25-"
#define KILN_ZEN_5 "AuthenticAMD-26-"

static inline bool kiln_is_of_family(const kiln_table_info* info, const char* family) {
  return info->cpu_id != NULL && strncmp(info->cpu_id, family, strlen(family)) == 0;
}

// Whether the shipped costs were fitted on such a CPU, and so choose better than measured ones.
static inline bool kiln_costs_are_fitted(const kiln_table_info* info) {
  return (info->lanes >= 8 && kiln_is_of_family(info, KILN_ZEN_3_OR_4)) ||
         (info->lanes == 16 && kiln_is_of_family(info, KILN_ZEN_5));
}

#endif  // KILN_SUPPORT_COSTS_H
