// What the planning of phases (phases.c) and their running (phases_run.c) share.
#ifndef KILN_OPERATORS_CONV_PHASE_WALK_H
#define KILN_OPERATORS_CONV_PHASE_WALK_H

#include "operators/conv/layer.h"

typedef struct {
  size_t first_tap_down, first_tap_across;
  conv_layer layer;  // ready to run
} conv_phase;

typedef void phase_visitor(const conv_layer* conv, const conv_phase* phase, void* context);

// In the order of the packed weights.
void kiln_conv_for_each_phase(const conv_layer* conv, phase_visitor* visit, void* context);

// From one tap of a phase to its next.
size_t kiln_conv_tap_period(conv_axis axis);

// The pixels or Winograd tiles of each phase that are computed before the next phase's turn.
size_t kiln_conv_phase_window(const conv_layer* conv);

// Room for some of a phase's outputs; 0 if they are always written in place.
size_t kiln_conv_phase_buffer_pixels(const conv_layer* conv);
size_t kiln_conv_phase_buffer_bytes(const conv_layer* conv);

#endif  // KILN_OPERATORS_CONV_PHASE_WALK_H
