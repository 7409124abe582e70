#ifndef KILN_OPERATORS_CONV_F32_COST_H
#define KILN_OPERATORS_CONV_F32_COST_H

#include "operators/conv/f32/methods.h"

// The pixels or tiles to multiply at once, given the shape, the method and the Winograd tile.
size_t kiln_conv_best_block(const conv_layer* conv, const kiln_table_info* machine);

// Whether a depthwise convolution in NCHW fills enough of each vector with a row of its planes to
// be faster than a detour through NHWC.
bool kiln_conv_planes_beat_staging(const conv_layer* conv, const kiln_table_info* machine);

// Estimated cycles for one image with so many outputs, given a prepared method.
double kiln_conv_cost(const conv_layer* conv, const kiln_table* table, size_t rows, size_t columns);

#endif  // KILN_OPERATORS_CONV_F32_COST_H
