// Winograd's packed weights: [plane][group][panel][the plane's pieces][input channel][column].
#ifndef KILN_OPERATORS_CONV_F32_WINOGRAD_WEIGHTS_H
#define KILN_OPERATORS_CONV_F32_WINOGRAD_WEIGHTS_H

#include "operators/conv/f32/methods.h"
#include "operators/conv/tiling.h"

// From one plane to the next, in floats.
size_t kiln_conv_weight_plane(const conv_layer* conv, conv_tiling tiling);

kiln_status kiln_conv_pack_winograd(const conv_layer* conv, conv_weights weights);

#endif  // KILN_OPERATORS_CONV_F32_WINOGRAD_WEIGHTS_H
