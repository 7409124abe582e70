#ifndef KILN_OPERATORS_CONV_COST_H
#define KILN_OPERATORS_CONV_COST_H

#include "operators/conv/conv.h"

// The pixels or tiles to multiply at once, given the shape, the method and the Winograd tile.
size_t kiln_conv_best_block(const kiln_f32_conv2d* conv, const kiln_table_info* machine);

// Whether a depthwise convolution in NCHW fills enough of each vector with a row of its planes to
// be faster than a detour through NHWC.
bool kiln_conv_planes_beat_staging(const kiln_f32_conv2d* conv, const kiln_table_info* machine);

// Estimated cycles for one image of the planned size, given a prepared method.
double kiln_conv_cost(const kiln_f32_conv2d* conv, const kiln_table* table);

#endif  // KILN_OPERATORS_CONV_COST_H
