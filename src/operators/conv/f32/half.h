// Products with weights of 16 bits: half.c has the two methods, and half_planner.c chooses them.
#ifndef KILN_OPERATORS_CONV_F32_HALF_H
#define KILN_OPERATORS_CONV_F32_HALF_H

#include "operators/conv/f32/planner.h"
#include "operators/conv/f32/request.h"

// They take layers of one group that are not transposed. The first takes only a linear layer's.
// Their `prepare` needs conv->weight_type.
extern const conv_method kiln_conv_widening, kiln_conv_bf16;

// As kiln_conv_plan(), and with regard to the request's weight type and precision.
kiln_status kiln_conv_plan_request(const conv_layer* shape, const kiln_table* table,
                                   const conv_request* request, const kiln_layer_tuning* tuning,
                                   conv_planned* planned);

// Refuses weights that are less precise than the request allows.
kiln_status kiln_conv_check_precision(const conv_request* request, const conv_layer* owner);

#endif  // KILN_OPERATORS_CONV_F32_HALF_H
