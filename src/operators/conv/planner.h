#ifndef KILN_OPERATORS_CONV_PLANNER_H
#define KILN_OPERATORS_CONV_PLANNER_H

#include "operators/conv/conv.h"

// Given a convolution's shape, fills in its method, plan and kernels. What the descriptor forces
// beats `tuning`, which may be NULL, and that beats the cost model.
kiln_status kiln_conv_plan(kiln_f32_conv2d* conv, const kiln_table* table,
                           const kiln_f32_conv2d_desc* desc, const kiln_layer_tuning* tuning);

#endif  // KILN_OPERATORS_CONV_PLANNER_H
