// The names of the planner's costs in a profile: "cost far_line -> 3200", in thousandths of a
// cycle.
#ifndef KILN_SUPPORT_COSTS_H
#define KILN_SUPPORT_COSTS_H

#include <kiln/table.h>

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

#endif  // KILN_SUPPORT_COSTS_H
