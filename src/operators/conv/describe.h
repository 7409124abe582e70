// Checks a descriptor, and turns it into a layer's shape and name. Every type gives its geometry
// in the descriptor of float32.
#ifndef KILN_OPERATORS_CONV_DESCRIBE_H
#define KILN_OPERATORS_CONV_DESCRIBE_H

#include <kiln/conv.h>

#include "operators/conv/layer.h"
#include "support/layer.h"

// Here a kernel size of 0 is an error, as it is for kiln_f32_conv2d.
kiln_status kiln_conv_describe(const kiln_f32_conv_desc* desc, const conv_element* element,
                               conv_layer* conv);

// Where a descriptor's weights lie. With `inputs_first`, those of a pointwise layer are
// [input channel][output channel].
conv_weights kiln_conv_weights(const kiln_f32_conv_desc* desc, const conv_layer* conv,
                               bool inputs_first);

// What KILN_LOG prints before "->", and the key of the layer in a profile.
void kiln_conv_name(const kiln_f32_conv_desc* desc, kiln_type type,
                    char name[KILN_LAYER_NAME_BYTES]);

// Prints the name and the plan, if KILN_LOG asks for that.
void kiln_conv_log_plan(const kiln_f32_conv_desc* desc, kiln_type type,
                        const kiln_conv2d_plan* plan);

#endif  // KILN_OPERATORS_CONV_DESCRIBE_H
