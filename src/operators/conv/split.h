#ifndef KILN_OPERATORS_CONV_SPLIT_H
#define KILN_OPERATORS_CONV_SPLIT_H

#include "operators/conv/layer.h"

// The shares that each image is cut into along its three dimensions.
typedef struct {
  size_t rows, columns, channels;
} conv_split;

// No split changes the order of any sum, so every thread count gives the same bits.
conv_split kiln_conv_split(const conv_layer* conv, const conv_region* image, size_t batch,
                           size_t threads);

#endif  // KILN_OPERATORS_CONV_SPLIT_H
