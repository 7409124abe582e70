// Convolution and transposed convolution in one or two dimensions, as ONNX's Conv and ConvTranspose
// define them, with a residual and activations fused.
#ifndef KILN_CONV_H
#define KILN_CONV_H

#include <kiln/conv2d.h>
#include <kiln/elementwise.h>
#include <kiln/shape.h>

// Immutable once created: any number of threads may run it at once, on inputs of any size.
typedef struct kiln_f32_conv kiln_f32_conv;

// Groups of 0 mean 1. The limits are those of kiln/conv2d.h.
typedef struct {
  size_t size;
  kiln_layout layout;
  size_t height, width;  // the input size to plan for (0: unknown); a run may use any other
  size_t input_channels, output_channels, groups;
  kiln_window window;
  // A transposed convolution takes its padding off the output, and adds these rows and columns.
  bool transposed;
  size_t output_pad_bottom, output_pad_right;
  // Copied, so the caller may free them; bias is optional. If `transposed`, KILN_OIHW stands for
  // ONNX's order: [input channel][output channel of the group][height][width].
  const float *weights, *bias;
  kiln_weight_layout weight_layout;
  // In place of `weights`: an operator whose packed weights this one shares, and whose algorithm it
  // takes. Bias and activations may differ, and so may padding that the other's kernels can take.
  // Either may be destroyed first.
  const kiln_f32_conv* weights_of;
  size_t max_packed_bytes;  // cap on the memory for packed weights; 0 is no cap
  kiln_activations activations;
  bool residual_last;  // the residual is added after the activations, and not before them
  kiln_conv_algorithm algorithm;
  size_t winograd_tile;  // m of F(m, r), which forces Winograd; 0 lets the planner choose
  size_t block;          // pixels or Winograd tiles multiplied at once; 0 lets the planner choose
} kiln_f32_conv_desc;

// output = activations(conv(input) + bias + residual). `residual` is optional, and may be the same
// tensor as `output` unless it is added last.
typedef struct {
  size_t size;
  size_t batch, height, width;
  const float *input, *residual;
  float* output;
  size_t input_channel_stride, residual_channel_stride, output_channel_stride;  // see kiln/shape.h
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_f32_conv_args;

// The memory that kiln_f32_conv_create() would take for packed weights. It packs nothing, and needs
// no weights. With `weights_of` the answer is 0.
KILN_API kiln_status kiln_f32_conv_packed_size(const kiln_table* table,
                                               const kiln_f32_conv_desc* desc, size_t* bytes);

// Plans and packs. Fails with KILN_UNSUPPORTED if what the descriptor forces or caps cannot be met.
KILN_API kiln_status kiln_f32_conv_create(const kiln_table* table, const kiln_f32_conv_desc* desc,
                                          kiln_f32_conv** conv);

// Valid until the operator is destroyed.
KILN_API const kiln_conv2d_plan* kiln_f32_conv_plan(const kiln_f32_conv* conv);

KILN_API kiln_status kiln_f32_conv_output_size(const kiln_f32_conv* conv, size_t height,
                                               size_t width, size_t* output_height,
                                               size_t* output_width);

// Reads no tensor: only the sizes, the strides, the thread count and whether there is a residual.
// The answer may be 0. Ask for each input size that you run: a smaller image can need more.
KILN_API kiln_status kiln_f32_conv_workspace_size(const kiln_f32_conv* conv,
                                                  const kiln_f32_conv_args* args, size_t* bytes);

// Gives the same bits for any thread count, batch size and channel strides. An empty batch or image
// is a no-op.
KILN_API kiln_status kiln_f32_conv_run(const kiln_f32_conv* conv, const kiln_f32_conv_args* args);

KILN_API void kiln_f32_conv_destroy(kiln_f32_conv* conv);

// ---- Chains

enum { KILN_MAX_CHAIN = 8 };

// Runs layers of which each reads the output of the one before, such as the expansion, depthwise
// and projection layers of a MobileNet block. `layers` ends with NULL, and has from 1 to
// KILN_MAX_CHAIN operators of one layout. The input in `args` is that of the first, and the
// residual and the output are those of the last.
//
// It gives the same bits as running them one by one. Where a tensor between two of them is too
// large for the cache, they take turns on strips of rows that fit; otherwise the workspace holds
// it.
KILN_API kiln_status kiln_f32_conv_chain_run(const kiln_f32_conv* const* layers,
                                             const kiln_f32_conv_args* args);

// As kiln_f32_conv_workspace_size(). If it is less than a tensor between two layers, they use
// strips.
KILN_API kiln_status kiln_f32_conv_chain_workspace_size(const kiln_f32_conv* const* layers,
                                                        const kiln_f32_conv_args* args,
                                                        size_t* bytes);

#endif  // KILN_CONV_H
