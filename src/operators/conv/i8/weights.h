// Weights are packed one output channel at a time, by way of a line of int16.
#ifndef KILN_OPERATORS_CONV_I8_WEIGHTS_H
#define KILN_OPERATORS_CONV_I8_WEIGHTS_H

#include "operators/conv/i8/methods.h"

// The weights of one output channel, less their zero point, as [tap][input channel of the group].
void kiln_i8_gather_weights(const conv_layer* conv, conv_weights weights, size_t channel,
                            int16_t* line);

// Whether each of `count` weights is within 64 of the middle of its type.
bool kiln_i8_weights_are_small(const void* weights, kiln_type type, size_t count);

// The fastest kernel that is exact for such weights. NULL, with the error set, if there is none.
// If both types of byte have one, it is that for `input`, which then needs no copy.
const kiln_i8_gemm_kernel* kiln_i8_select_gemm(const kiln_table* table, kiln_type input,
                                               bool weights_fit_i8, bool weights_are_small,
                                               size_t m, size_t n, size_t k);

// The type of `a` for a kernel of i8_gemm.
kiln_type kiln_i8_gemm_row_type(const kiln_kernel* kernel);

i8_weight_totals kiln_i8_total_weights(const int16_t* line, size_t count);

// Writes one column of a panel for a kernel of i8_gemm. `count` is a multiple of its k-group.
void kiln_i8_pack_column(const kiln_kernel* kernel, const int16_t* line, size_t count, void* panel,
                         size_t column);

#endif  // KILN_OPERATORS_CONV_I8_WEIGHTS_H
