// Gives each of a plan's tensors a place in one arena, which those that are never in use together
// share.
#ifndef KILN_ORT_PLAN_ARENA_H
#define KILN_ORT_PLAN_ARENA_H

#include "plan/plan.h"

void lay_out_arena(plan* of, pool* scratch);

#endif  // KILN_ORT_PLAN_ARENA_H
