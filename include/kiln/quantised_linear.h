// A fully connected layer from floats to floats, whose weights have eight bits or four.
#ifndef KILN_QUANTISED_LINEAR_H
#define KILN_QUANTISED_LINEAR_H

#include <kiln/elementwise.h>

// A weight stands for (its value - its zero point) * its scale.
typedef enum {
  // Bytes, as [output_channels][input_channels]. Zero points have the same type; NULL is 0. A layer
  // is refused if some input could take one of its sums out of int32.
  KILN_WEIGHTS_I8,
  KILN_WEIGHTS_U8,
  // Values from 0 to 15, two to a byte with the first in the low half, as in ONNX Runtime's
  // MatMulNBits. With blocks = ceil(input_channels / block_size), the arrays are:
  //
  //   weights       [output_channels][blocks][block_size / 2] bytes; the last block may have spare
  //   scales        [output_channels][blocks]
  //   zero_points   [output_channels][ceil(blocks / 2)] bytes, also two to a byte; NULL is 8
  KILN_WEIGHTS_U4
} kiln_weight_format;

// How a run quantises its input. Sums of products of integers are exact. If a float is not finite,
// the rows that share its scale give NaN.
typedef enum {
  // For KILN_WEIGHTS_U4: the input stays in float32.
  KILN_INPUT_FLOAT,
  // For KILN_WEIGHTS_U4: each block of a row becomes int8, round(x * (127 / most)), where `most` is
  // its largest magnitude. A block counts as zeros if that is below 2^-100.
  KILN_INPUT_PER_BLOCK,
  // For bytes: each row, or the whole input, becomes uint8 as by ONNX's DynamicQuantizeLinear. The
  // product is float(sum) * (the input's scale * the weights'), and has the same bits on every ISA.
  KILN_INPUT_PER_ROW,
  KILN_INPUT_PER_TENSOR
} kiln_input_scaling;

// Immutable once created: any number of threads may run it at once, on any number of rows.
typedef struct kiln_f32_quantised_linear kiln_f32_quantised_linear;

// All that it points to is copied.
typedef struct {
  size_t size;
  size_t input_channels, output_channels;
  kiln_weight_format format;
  kiln_input_scaling input_scaling;
  const void* weights;
  const float* scales;      // each is finite
  const void* zero_points;  // optional
  size_t block_size;        // 16, 32, 64, 128 or 256 for KILN_WEIGHTS_U4, and 0 for bytes
  // For bytes: the weights are [input_channels][output_channels], as in ONNX's MatMulInteger.
  bool inputs_first;
  // For bytes: there is one for each output channel, and not one for all.
  bool scale_per_channel, zero_point_per_channel;
  // In place of the three arrays: a layer whose packed weights and kernels this one shares. Its
  // channels, format, input_scaling and block_size are the same. Either may be destroyed first.
  const kiln_f32_quantised_linear* weights_of;
  const float* bias;  // optional
  kiln_activations activations;
  bool residual_last;  // the residual is added after the activations, and not before them
} kiln_f32_quantised_linear_desc;

// output = activations(input * weights + bias + residual)
typedef struct {
  size_t size;
  size_t rows;
  const float* input;     // [rows][input_channels]
  const float* residual;  // optional; may be the same tensor as output, unless it is added last
  float* output;          // [rows][output_channels]
  size_t input_stride, residual_stride, output_stride;  // from row to row; 0 for a dense matrix
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_f32_quantised_linear_args;

KILN_API kiln_status kiln_f32_quantised_linear_create(const kiln_table* table,
                                                      const kiln_f32_quantised_linear_desc* desc,
                                                      kiln_f32_quantised_linear** layer);
// Reads no tensor: only the rows, the strides and the thread count. The answer may be 0.
KILN_API kiln_status
kiln_f32_quantised_linear_workspace_size(const kiln_f32_quantised_linear* layer,
                                         const kiln_f32_quantised_linear_args* args, size_t* bytes);
// Gives the same bits for any number of threads. So does a row among any others, except with
// KILN_INPUT_PER_TENSOR.
KILN_API kiln_status kiln_f32_quantised_linear_run(const kiln_f32_quantised_linear* layer,
                                                   const kiln_f32_quantised_linear_args* args);
KILN_API void kiln_f32_quantised_linear_destroy(kiln_f32_quantised_linear* layer);

#endif  // KILN_QUANTISED_LINEAR_H
