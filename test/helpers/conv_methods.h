// Layers that reach every method of convolution.
#ifndef KILN_TEST_CONV_METHODS_H
#define KILN_TEST_CONV_METHODS_H

#include "conv_case.h"

// Direct, Winograd, pointwise, depthwise and depthwise with a multiplier, in both layouts. Each is
// large enough for threads to share. The weights are left to the caller.
inline std::vector<kiln_f32_conv2d_desc> EveryMethod() {
  std::vector<kiln_f32_conv2d_desc> layers = {Layer(8, 24, 24, 3, 2), Layer(8, 24, 16, 3),
                                              Layer(24, 40, 20, 1), Layer(24, 24, 40, 3),
                                              Layer(8, 16, 32, 7)};
  layers[1].winograd_tile = 4;
  layers[3].groups = 24;
  layers[4].groups = 8;
  for (size_t i = 0, count = layers.size(); i < count; i++) {
    layers.push_back(layers[i]);
    layers.back().layout = KILN_NCHW;
  }
  return layers;
}

#endif  // KILN_TEST_CONV_METHODS_H
