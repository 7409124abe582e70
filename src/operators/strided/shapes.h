// Checks the tensors of an elementwise operator of any type, and finds the loops that visit them.
// The views come without their shapes. If the output turns out empty, nothing else is filled in.
#ifndef KILN_OPERATORS_STRIDED_SHAPES_H
#define KILN_OPERATORS_STRIDED_SHAPES_H

#include "operators/strided/loops.h"
#include "support/views.h"

// Two inputs, with NumPy's broadcasting. The loops are merged.
kiln_status kiln_broadcast_loops(kiln_view* a, kiln_shape a_shape, kiln_view* b, kiln_shape b_shape,
                                 kiln_view* output, const ptrdiff_t* output_strides,
                                 kiln_loops* loops);

// Strides go from row to row, and 0 is dense.
typedef struct {
  size_t rows, length, input_stride, output_stride;
} kiln_matrix_sizes;

// One input. A tile stays in the first cache from pass to pass.
kiln_status kiln_matrix_tiling(kiln_view* input, kiln_view* output, kiln_matrix_sizes sizes,
                               kiln_tiling* tiling);

#endif  // KILN_OPERATORS_STRIDED_SHAPES_H
