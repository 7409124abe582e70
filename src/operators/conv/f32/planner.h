#ifndef KILN_OPERATORS_CONV_F32_PLANNER_H
#define KILN_OPERATORS_CONV_F32_PLANNER_H

#include <kiln/conv.h>

#include "operators/conv/phases.h"

// A layer with all that its plan points to.
typedef struct {
  conv_layer layer;
  conv_layer phases[CONV_PHASE_SHAPES];  // if its method has them
  conv_layer spare;
} conv_planned;

void kiln_conv_copy_planned(conv_planned* to, const conv_planned* from);

// Chooses the method and the kernels for a described layer. What the descriptor forces beats
// `tuning`, which may be NULL, and that beats the cost model.
kiln_status kiln_conv_plan(const conv_layer* shape, const kiln_table* table,
                           const kiln_f32_conv_desc* desc, const kiln_layer_tuning* tuning,
                           conv_planned* planned);

// Takes the plan of a layer whose packed weights are to be shared, if that suits the described one.
kiln_status kiln_conv_plan_like(const conv_layer* shape, const kiln_f32_conv_desc* desc,
                                const conv_planned* owner, conv_planned* planned);

#endif  // KILN_OPERATORS_CONV_F32_PLANNER_H
