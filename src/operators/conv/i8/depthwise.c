// Depthwise layers are bundles of groups for gemm.c.
#include "operators/conv/i8/methods.h"

bool kiln_i8_conv_suits_depthwise(const conv_layer* conv) {
  (void)conv;
  return false;
}

const conv_method kiln_i8_conv_depthwise = {"depthwise"};
