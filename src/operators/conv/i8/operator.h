// What the fully connected layer, which is a convolution inside, needs beyond kiln/i8_conv.h.
#ifndef KILN_OPERATORS_CONV_I8_OPERATOR_H
#define KILN_OPERATORS_CONV_I8_OPERATOR_H

#include <kiln/i8_conv.h>

#include "operators/conv/layer.h"

// With `inputs_first`, a pointwise layer's weights are [input channel][output channel].
kiln_status kiln_i8_conv_create_from(const kiln_table* table, const kiln_i8_conv_desc* desc,
                                     bool inputs_first, kiln_i8_conv** conv);

const conv_layer* kiln_i8_conv_layer(const kiln_i8_conv* conv);

#endif  // KILN_OPERATORS_CONV_I8_OPERATOR_H
