// What any of the public ways to create a float32 layer asks for.
#ifndef KILN_OPERATORS_CONV_F32_REQUEST_H
#define KILN_OPERATORS_CONV_F32_REQUEST_H

#include <kiln/mixed.h>

typedef struct {
  kiln_f32_conv_desc desc;  // of this release's size, and with no kernel size left at 0
  bool inputs_first;        // a pointwise layer's weights are [input channel][output channel]
  kiln_mixed mixed;
  // It is for kiln/conv2d.h. The layer then has this optional clamp in place of activations, and no
  // channel strides, and so needs no family but its method's.
  bool is_conv2d;
  const kiln_clamp* clamp;
} conv_request;

#endif  // KILN_OPERATORS_CONV_F32_REQUEST_H
