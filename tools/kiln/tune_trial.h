// One convolution with random tensors, and the plans that compete on it.
#ifndef KILN_CLI_TUNE_TRIAL_H
#define KILN_CLI_TUNE_TRIAL_H

#include <kiln/table.h>

#include "tune_operators.h"

typedef struct {
  kiln_layer layer;
  char name[KILN_LAYER_NAME_BYTES];
  const kiln_tunable* tunable;
  kiln_operands operands;
  size_t outputs;
  double flops;
  // From the first entrant: its output, and the planner's word on which tiles there are.
  void* expected;
  size_t largest_winograd_tile;
} kiln_trial;

typedef struct {
  kiln_trial* trial;
  void* op;
  kiln_layer_tuning plan;        // what the operator made of its table
  double seconds, ratio, noise;  // from its latest race
} kiln_entrant;

// NULL, or why the layer cannot be timed. Close the trial either way.
const char* kiln_trial_open(kiln_trial* trial, const kiln_layer* layer);
void kiln_trial_close(kiln_trial* trial);

// Plans the layer with `table` and runs it once. Returns NULL, or why it is unusable; then there is
// nothing to withdraw.
const char* kiln_trial_enter(kiln_trial* trial, const kiln_table* table, kiln_entrant* entrant);

// Destroys the entrant's operator, if it has one.
void kiln_trial_withdraw(const kiln_entrant* entrant);

// Ratios are to the first entrant.
void kiln_trial_race(kiln_entrant* entrants, size_t count, double budget);

static inline bool kiln_plan_same(kiln_layer_tuning a, kiln_layer_tuning b) {
  return a.winograd_tile == b.winograd_tile && a.block == b.block && a.kernel == b.kernel;
}

// The plan as a profile spells it.
void kiln_plan_spell(kiln_layer_tuning plan, char* text, size_t size);

#endif  // KILN_CLI_TUNE_TRIAL_H
