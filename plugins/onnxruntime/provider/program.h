// A region's graph, ready to run, with the plans for the last few sets of shapes that it has seen.
#ifndef KILN_ORT_PROVIDER_PROGRAM_H
#define KILN_ORT_PROVIDER_PROGRAM_H

#include "plan/planner.h"
#include "support/report.h"
#include "support/system.h"

enum { KEPT_PLANS = 8 };

typedef struct {
  plan plan;
  given_input* inputs;  // what it was made for
  size_t users;         // the runs under way, and one more while it is kept
} shared_plan;

typedef struct {
  graph graph;
  mutex lock;                     // planning holds it too, since that may pack weights
  shared_plan* kept[KEPT_PLANS];  // the latest to be used comes first
} program;

// `into` is zeroed memory. With `trusts_defaults`, weights that a caller could override count as
// constants. Otherwise it is a program that few runs need, and packs nothing before one does.
void compile_program(program* into, const OrtGraph* source, const OrtNode* fused,
                     const options* chosen, bool trusts_defaults, pool* scratch);

shared_plan* borrow_plan(program* from, const options* chosen, const given_input* inputs);
void return_plan(program* to, shared_plan* borrowed);

void report_times(const program* of, const report* to, size_t region);
void release_program(program* released);

#endif  // KILN_ORT_PROVIDER_PROGRAM_H
