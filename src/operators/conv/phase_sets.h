// What the planning of phases (phases.c) and their running (phases_run.c) share.
#ifndef KILN_OPERATORS_CONV_PHASE_SETS_H
#define KILN_OPERATORS_CONV_PHASE_SETS_H

#include "operators/conv/layer.h"

// The phases that one convolution computes: one, unless they are merged. Along each axis a phase
// is known by its first tap.
typedef struct {
  kiln_range down, across;
  conv_layer layer;  // ready to run
} phase_set;

typedef void phase_visitor(const conv_layer* conv, const phase_set* set, void* context);

// In the order of the packed weights.
void kiln_conv_for_each_phase(const conv_layer* conv, phase_visitor* visit, void* context);

// From one tap of a phase to its next.
size_t kiln_conv_tap_period(conv_axis axis);

// The pixels or Winograd tiles of each phase that are computed before the next phase's turn.
size_t kiln_conv_phase_window(const conv_layer* conv);

// Room for a window of any set's outputs; 0 if every set always writes its outputs in place.
size_t kiln_conv_phase_buffer_bytes(const conv_layer* conv);

#endif  // KILN_OPERATORS_CONV_PHASE_SETS_H
