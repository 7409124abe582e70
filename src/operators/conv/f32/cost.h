#ifndef KILN_OPERATORS_CONV_F32_COST_H
#define KILN_OPERATORS_CONV_F32_COST_H

#include "operators/conv/f32/methods.h"

// The pixels or tiles to multiply at once, given the shape and the Winograd tile.
size_t kiln_conv_best_block(const conv_layer* conv);

// Estimated cycles for so many outputs, given a prepared method.
double kiln_conv_cost(const conv_layer* conv, const kiln_table* table, conv_box size);

#endif  // KILN_OPERATORS_CONV_F32_COST_H
