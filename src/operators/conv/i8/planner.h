#ifndef KILN_OPERATORS_CONV_I8_PLANNER_H
#define KILN_OPERATORS_CONV_I8_PLANNER_H

#include "operators/conv/f32/planner.h"

// As kiln_conv_plan(), for a described layer whose `epilogue` is its arithmetic.
kiln_status kiln_i8_conv_choose(const conv_layer* shape, const kiln_table* table,
                                const kiln_f32_conv_desc* desc, const kiln_layer_tuning* tuning,
                                conv_planned* planned);

#endif  // KILN_OPERATORS_CONV_I8_PLANNER_H
