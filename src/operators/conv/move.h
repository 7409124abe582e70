// Copies between any two layouts of the same pixels.
#ifndef KILN_OPERATORS_CONV_MOVE_H
#define KILN_OPERATORS_CONV_MOVE_H

#include "operators/conv/layer.h"

// Chooses the kernels for kiln_conv_move(). False if the build has none that transposes.
bool kiln_conv_prepare_moves(conv_layer* conv, const kiln_table* table);

// A box may be empty.
void kiln_conv_move(const conv_layer* conv, conv_box box, const void* from,
                    conv_strides from_strides, void* to, conv_strides to_strides);

// The same for elements of the output's type.
void kiln_conv_move_outputs(const conv_layer* conv, conv_box box, const void* from,
                            conv_strides from_strides, void* to, conv_strides to_strides);

// Copies `count` pixels of `bytes` each. The steps from one to the next are in bytes too.
void kiln_conv_copy_pixels(size_t count, size_t bytes, const void* from, size_t from_step, void* to,
                           size_t to_step);

#endif  // KILN_OPERATORS_CONV_MOVE_H
