// One convolution with random tensors, and the plans that compete on it.
#ifndef KILN_CLI_TUNE_TRIAL_H
#define KILN_CLI_TUNE_TRIAL_H

#include "tune.h"

typedef struct {
  kiln_f32_conv2d_desc desc;
  char name[KILN_LAYER_NAME_BYTES];
  kiln_f32_conv2d_args args;  // every plan uses these tensors and this workspace
  size_t outputs;
  double flops;
  float* expected;  // the output of the first plan
} kiln_trial;

typedef struct {
  kiln_trial* trial;
  kiln_f32_conv2d* conv;
  kiln_layer_tuning plan;        // what the operator made of its table
  double seconds, ratio, noise;  // from its latest race
} kiln_entrant;

// NULL, or why the layer cannot be timed. Close the trial either way.
const char* kiln_trial_open(kiln_trial* trial, const kiln_f32_conv2d_desc* shape);
void kiln_trial_close(kiln_trial* trial);

// Plans the layer with `table` and runs it once. Returns NULL, or why it is unusable; then there is
// nothing to destroy.
const char* kiln_trial_enter(kiln_trial* trial, const kiln_table* table, kiln_entrant* entrant);

// Ratios are to the first entrant.
void kiln_trial_race(kiln_entrant* entrants, size_t count, double budget);

static inline bool kiln_plan_same(kiln_layer_tuning a, kiln_layer_tuning b) {
  return a.winograd_tile == b.winograd_tile && a.block == b.block && a.kernel == b.kernel;
}

// The plan as a profile spells it.
void kiln_plan_spell(kiln_layer_tuning plan, char* text, size_t size);

// ---- tune_layer.c

// Races plans by algorithm, then block, then kernel, and develops the fastest `breadth` of each
// stage. The latest decision must be that of this layer. Returns the winner, whose `conv` the
// caller destroys; that is NULL if there is none.
kiln_entrant kiln_tune_search(kiln_tuner* tuner, kiln_trial* trial, size_t breadth);

void kiln_tune_layer(kiln_tuner* tuner, const kiln_f32_conv2d_desc* shape);

#endif  // KILN_CLI_TUNE_TRIAL_H
