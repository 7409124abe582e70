// Layer, RMS, instance and group normalisation, as ONNX defines them.
#ifndef KILN_NORMALISE_H
#define KILN_NORMALISE_H

#include <kiln/elementwise.h>

// For each row: output = (input - mean) / sqrt(variance + epsilon) * scale + bias.
//
// Whatever the mean, the error is at most 2e-5 * (1 + |z|) * |scale| + 2e-7 * |bias|, where z is
// the exact value before scale and bias. That holds while the squares of the distances from the
// mean neither overflow nor, with an epsilon of 0, underflow. NaN spoils only its own row. An empty
// tensor is a no-op.
typedef struct {
  size_t size;
  bool rms;  // the mean is taken as 0, which gives RMS normalisation
  size_t rows, length;
  const float* input;
  const float *scale, *bias;           // `length` values each; optional
  float* output;                       // may be the same tensor as input
  size_t input_stride, output_stride;  // from row to row; 0 is `length`
  float epsilon;                       // finite, and not negative
  const kiln_threads* threads;
} kiln_f32_layer_norm_args;

KILN_API kiln_status kiln_f32_layer_norm(const kiln_table* table,
                                         const kiln_f32_layer_norm_args* args);

// The same over each group of channels of each image, and then the activations.
typedef struct {
  size_t size;
  kiln_layout layout;
  size_t batch, channels, pixels;
  size_t groups;  // 0 is one for each channel, which gives instance normalisation
  const float* input;
  const float *scale, *bias;                           // one value for each channel; optional
  float* output;                                       // may be the same tensor as input
  size_t input_channel_stride, output_channel_stride;  // see kiln/shape.h
  float epsilon;
  kiln_activations activations;
  const kiln_threads* threads;
} kiln_f32_group_norm_args;

KILN_API kiln_status kiln_f32_group_norm(const kiln_table* table,
                                         const kiln_f32_group_norm_args* args);

#endif  // KILN_NORMALISE_H
