// Two-dimensional convolution, as ONNX's Conv defines it.
#ifndef KILN_CONV2D_H
#define KILN_CONV2D_H

#include <kiln/registry.h>

typedef enum { KILN_CONV_AUTO, KILN_CONV_DIRECT, KILN_CONV_WINOGRAD } kiln_conv_algorithm;

// I counts the input channels of one group.
typedef enum {
  KILN_OIHW,  // ONNX and PyTorch
  KILN_OHWI   // TensorFlow Lite
} kiln_weight_layout;

// Groups, strides and dilations of 0 mean 1. Limits: channels, heights and widths up to 2^24;
// kernel sizes, strides, dilations and paddings up to 2^16.
typedef struct {
  kiln_layout layout;
  size_t height, width;  // the input size to plan for (0: unknown); a run may use any other
  size_t input_channels, output_channels, groups;
  size_t kernel_height, kernel_width, stride_height, stride_width, dilation_height, dilation_width;
  size_t pad_top, pad_left, pad_bottom, pad_right;
  const float *weights, *bias;  // copied, so the caller may free them; bias is optional
  const kiln_clamp* clamp;
  kiln_conv_algorithm algorithm;
  size_t winograd_tile;  // m of F(m, r), which forces Winograd; 0 lets the planner choose
  kiln_weight_layout weight_layout;
  size_t max_packed_bytes;  // cap on the memory for packed weights; 0 is no cap
  size_t block;  // pixels or Winograd tiles multiplied at once; 0 lets the planner choose
} kiln_f32_conv2d_desc;

// output = clamp(conv(input) + bias + residual). Tensors are dense, in the descriptor's layout.
// `residual` is optional and may equal `output`; nothing else may overlap `output` or `workspace`.
typedef struct {
  size_t batch, height, width;
  const float *input, *residual;
  float* output;
  void* workspace;  // any alignment; with one a run allocates nothing, without it allocates its own
  size_t workspace_size;
  const kiln_threads* threads;
} kiln_f32_conv2d_args;

typedef struct {
  kiln_conv_algorithm algorithm;  // never KILN_CONV_AUTO
  size_t winograd_tile;           // 0 for a direct convolution
  size_t block;
  const kiln_kernel* const* kernels;  // those that a run calls; NULL-terminated
  size_t packed_bytes;
  const char* reason;            // "forced", "profile", "cost model" or "shared"
  const char* method;            // such as "pointwise" or "depthwise", for people to read
  bool has_blocks;               // whether the method multiplies in blocks, so that `block` matters
  size_t largest_winograd_tile;  // that could be forced; 0 if Winograd cannot apply
} kiln_conv2d_plan;

// Immutable once created: any number of threads may run it at once, each with its own workspace.
typedef struct kiln_f32_conv2d kiln_f32_conv2d;

// Plans and packs. Fails with KILN_UNSUPPORTED if what the descriptor forces or caps cannot be met.
KILN_API kiln_status kiln_f32_conv2d_create(const kiln_table* table,
                                            const kiln_f32_conv2d_desc* desc,
                                            kiln_f32_conv2d** conv);

// Valid until the operator is destroyed.
KILN_API const kiln_conv2d_plan* kiln_f32_conv2d_plan(const kiln_f32_conv2d* conv);

KILN_API kiln_status kiln_f32_conv2d_output_size(const kiln_f32_conv2d* conv, size_t height,
                                                 size_t width, size_t* output_height,
                                                 size_t* output_width);

// Reads only the sizes and the thread count of `args`. The answer may be 0. Ask for each input size
// that you run: a smaller image can need more.
KILN_API kiln_status kiln_f32_conv2d_workspace_size(const kiln_f32_conv2d* conv,
                                                    const kiln_f32_conv2d_args* args,
                                                    size_t* bytes);

// Gives the same bits for any thread count and batch size. An empty batch or image is a no-op.
KILN_API kiln_status kiln_f32_conv2d_run(const kiln_f32_conv2d* conv,
                                         const kiln_f32_conv2d_args* args);

KILN_API void kiln_f32_conv2d_destroy(kiln_f32_conv2d* conv);

#endif  // KILN_CONV2D_H
