// The table through which an indirect GEMM finds its input: for each piece of the window, a pointer
// for each pixel of a block. A piece is one input pixel or, with few channels, a row of the window
// or an equal share of a very long one.
#ifndef KILN_OPERATORS_CONV_POINTERS_H
#define KILN_OPERATORS_CONV_POINTERS_H

#include "operators/conv/layer.h"

// The input pixels in a piece, if they are `pixel_stride` elements apart.
size_t kiln_conv_piece_pixels(const conv_layer* conv, size_t pixel_stride);

// Room for the table of so many pixels, at any stride.
size_t kiln_conv_table_bytes(const conv_layer* conv, size_t pixels);

// Fills in table[piece * pixels.count + pixel]. Pixels are counted from the start of `row`, and may
// run on into the rows below and the images after.
void kiln_conv_fill_table(const conv_layer* conv, const conv_region* region, size_t row,
                          kiln_range pixels, const void** table);

#endif  // KILN_OPERATORS_CONV_POINTERS_H
