// Checks a descriptor, and turns it into a layer's shape and name.
#ifndef KILN_OPERATORS_CONV_F32_DESCRIBE_H
#define KILN_OPERATORS_CONV_F32_DESCRIBE_H

#include <kiln/conv.h>

#include "operators/conv/layer.h"
#include "support/layer.h"

// Here a kernel size of 0 is an error, as it is for kiln_f32_conv2d.
kiln_status kiln_conv_describe(const kiln_f32_conv_desc* desc, conv_layer* conv);

// Where a descriptor's weights lie.
conv_weights kiln_conv_weights(const kiln_f32_conv_desc* desc, const conv_layer* conv);

// What KILN_LOG prints before "->", and the key of the layer in a profile.
void kiln_conv_name(const kiln_f32_conv_desc* desc, char name[KILN_LAYER_NAME_BYTES]);

#endif  // KILN_OPERATORS_CONV_F32_DESCRIBE_H
