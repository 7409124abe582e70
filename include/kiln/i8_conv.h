// Convolution and transposed convolution on int8 or uint8, with the geometry of kiln/conv.h and the
// arithmetic of kiln/i8_product.h.
#ifndef KILN_I8_CONV_H
#define KILN_I8_CONV_H

#include <kiln/conv2d.h>
#include <kiln/i8_product.h>
#include <kiln/shape.h>

// Immutable once created: any number of threads may run it at once, on inputs of any size.
typedef struct kiln_i8_conv kiln_i8_conv;

// A field means what its namesake in kiln_f32_conv_desc does. No plan changes a bit of the result.
typedef struct {
  size_t size;
  kiln_layout layout;  // KILN_NHWC is the faster
  size_t height, width;
  size_t input_channels, output_channels, groups;
  kiln_window window;
  bool transposed;
  size_t output_pad_bottom, output_pad_right;
  const void* weights;  // of product->weight_type; copied
  kiln_weight_layout weight_layout;
  // In place of `weights`. The weights' type and zero points, and the types of the input and the
  // output, must be the other's; the rest of `product` may differ.
  const kiln_i8_conv* weights_of;
  size_t max_packed_bytes;
  const kiln_i8_product* product;
  kiln_conv_algorithm algorithm;
  size_t winograd_tile;  // 0 or 2
  size_t block;
} kiln_i8_conv_desc;

// Strides count elements of their own tensor. `residual` may be the same tensor as `output`.
typedef struct {
  size_t size;
  size_t batch, height, width;
  const void *input, *residual;
  void* output;
  size_t input_channel_stride, residual_channel_stride, output_channel_stride;  // see kiln/shape.h
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_i8_conv_args;

// The memory that kiln_i8_conv_create() would take for packed weights. It packs nothing. Without
// weights it answers for the largest values. With `weights_of` the answer is 0.
KILN_API kiln_status kiln_i8_conv_packed_size(const kiln_table* table,
                                              const kiln_i8_conv_desc* desc, size_t* bytes);

// Plans and packs. Fails with KILN_UNSUPPORTED if what the descriptor forces or caps cannot be met.
KILN_API kiln_status kiln_i8_conv_create(const kiln_table* table, const kiln_i8_conv_desc* desc,
                                         kiln_i8_conv** conv);

// Valid until the operator is destroyed.
KILN_API const kiln_conv2d_plan* kiln_i8_conv_plan(const kiln_i8_conv* conv);

KILN_API kiln_status kiln_i8_conv_output_size(const kiln_i8_conv* conv, size_t height, size_t width,
                                              size_t* output_height, size_t* output_width);

// Reads no tensor: only the sizes, the strides and the thread count. The answer may be 0. Ask for
// each input size that you run: a smaller image can need more.
KILN_API kiln_status kiln_i8_conv_workspace_size(const kiln_i8_conv* conv,
                                                 const kiln_i8_conv_args* args, size_t* bytes);

// An empty batch or image is a no-op.
KILN_API kiln_status kiln_i8_conv_run(const kiln_i8_conv* conv, const kiln_i8_conv_args* args);

KILN_API void kiln_i8_conv_destroy(kiln_i8_conv* conv);

#endif  // KILN_I8_CONV_H
