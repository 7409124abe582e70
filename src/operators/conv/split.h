#ifndef KILN_OPERATORS_CONV_SPLIT_H
#define KILN_OPERATORS_CONV_SPLIT_H

#include "operators/conv/layer.h"

// Small images are computed several at a time, so that they share each reading of the weights.
// Returns the number of such bundles.
size_t kiln_conv_bundles(const conv_layer* conv, const conv_region* batch, size_t threads);

// The shares that each bundle is cut into along its three dimensions.
typedef struct {
  size_t rows, columns, channels;
} conv_split;

// No split changes the order of any sum, so every thread count gives the same bits.
conv_split kiln_conv_split(const conv_layer* conv, const conv_region* image, size_t bundles,
                           size_t threads);

#endif  // KILN_OPERATORS_CONV_SPLIT_H
