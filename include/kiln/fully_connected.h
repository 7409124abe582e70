// A fully connected layer: output = clamp(input * transposed(weights) + bias + residual).
#ifndef KILN_FULLY_CONNECTED_H
#define KILN_FULLY_CONNECTED_H

#include <kiln/conv2d.h>

// Channels go up to 2^24.
typedef struct {
  size_t batch;  // the batch size to plan for (0: one); a run may use any other
  size_t input_channels, output_channels;
  const float* weights;  // [output_channels][input_channels], as in PyTorch; copied
  const float* bias;     // optional; copied
  const kiln_clamp* clamp;
} kiln_f32_fully_connected_desc;

typedef struct {
  size_t batch;
  const float* input;     // [batch][input_channels]
  const float* residual;  // optional; may equal output
  float* output;          // [batch][output_channels]
  const kiln_threads* threads;
} kiln_f32_fully_connected_args;

// Immutable once created. It is a 1x1 convolution inside, and KILN_LOG prints it as one.
typedef struct kiln_f32_fully_connected kiln_f32_fully_connected;

KILN_API kiln_status kiln_f32_fully_connected_create(const kiln_table* table,
                                                     const kiln_f32_fully_connected_desc* desc,
                                                     kiln_f32_fully_connected** layer);

KILN_API const kiln_conv2d_plan* kiln_f32_fully_connected_plan(
    const kiln_f32_fully_connected* layer);

// Allocates nothing, and gives the same bits for any thread count and batch size.
KILN_API kiln_status kiln_f32_fully_connected_run(const kiln_f32_fully_connected* layer,
                                                  const kiln_f32_fully_connected_args* args);

KILN_API void kiln_f32_fully_connected_destroy(kiln_f32_fully_connected* layer);

#endif  // KILN_FULLY_CONNECTED_H
