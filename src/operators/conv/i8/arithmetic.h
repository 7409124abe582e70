// A kiln_i8_product, checked and in the form that kernels take.
#ifndef KILN_OPERATORS_CONV_I8_ARITHMETIC_H
#define KILN_OPERATORS_CONV_I8_ARITHMETIC_H

#include <kiln/i8_product.h>
#include <kiln/kernels.h>

// Arrays have a value for each output channel, and then this many zeros that kernels may read.
enum { I8_CHANNEL_SLACK = 128 };

typedef struct {
  kiln_quantisation input, output;
  kiln_type weight_type;
  bool weights_fit_i8;     // every zero point is the middle of weight_type: 0, or 128
  bool weights_are_small;  // and every weight is within 64 of it; false if that is not known
  int32_t *weight_zero_points, *bias;
  float* scale;         // from a sum to the output
  float* float_bias;    // in units of the output
  kiln_i8_clamp clamp;  // the whole of the output's type if there is none
  // The output is bytes, there is no float bias, and no |sum * scale| can reach 2^30. A method's
  // own kernel may then requantise.
  bool is_simple;
  const kiln_i8_rescale_kernel* rescale;  // otherwise this does

  bool has_table, has_addition;
  const kiln_i8_lookup_kernel* lookup;
  uint8_t table[256];
  const kiln_i8_binary_kernel* add;
  kiln_i8_binary_kernel_args addition;  // with no tensors yet
} i8_arithmetic;

// For a layer with `terms` products in each sum. Whatever happens, free it afterwards.
kiln_status kiln_i8_arithmetic_make(const kiln_table* table, const kiln_i8_product* product,
                                    size_t channels, size_t terms, i8_arithmetic* arithmetic);
void kiln_i8_arithmetic_free(i8_arithmetic* arithmetic);

// The totals of one output channel's positive and of its negative weights, less their zero point.
typedef struct {
  int64_t positive, negative;
} i8_weight_totals;

// Refuses a layer if some input could take one of its sums out of int32.
kiln_status kiln_i8_check_sums(const i8_arithmetic* arithmetic, const i8_weight_totals* totals,
                               size_t channels);

#endif  // KILN_OPERATORS_CONV_I8_ARITHMETIC_H
