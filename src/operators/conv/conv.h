// The inside of a convolution.
//
// create.c checks the descriptor and has planner.c choose a method. A run (run.c) is cut into
// regions (split.c), each a small convolution of its own, which the method computes. Most methods
// work in NHWC; staging.c brings other layouts to them one window at a time.
#ifndef KILN_OPERATORS_CONV_CONV_H
#define KILN_OPERATORS_CONV_CONV_H

#include <kiln/conv2d.h>
#include <kiln/sets.h>
#include <kiln/table.h>
#include <math.h>

#include "support/sizes.h"

typedef struct {
  size_t kernel, stride, dilation, pad_before, pad_after;
} conv_axis;

// Where a region lies along one axis.
typedef struct {
  size_t inputs, outputs;
  size_t pad;  // before the first input
} conv_extent;

typedef struct {
  size_t row, pixel, channel;
} conv_strides;

typedef struct {
  conv_extent rows, columns;
  size_t first_channel, channels;  // of the output
  const float* input;              // at channel 0
  const float* residual;           // like `output`
  float* output;                   // at `first_channel`
  conv_strides input_strides, output_strides;
} conv_region;

// The caller's weights, as [output channel][tap][input channel of the group].
typedef struct {
  const float* values;
  size_t n_stride, tap_stride, k_stride;
} conv_weights;

typedef struct {
  kiln_layout layout;  // the one that `run` takes
  // Chooses kernels, and sets the plan's kernels and packed_bytes, the units and scratch_bytes.
  kiln_status (*prepare)(kiln_f32_conv2d* conv, const kiln_table* table, const kiln_kernel* tuned);
  void (*pack)(kiln_f32_conv2d* conv, conv_weights weights);
  void (*run)(const kiln_f32_conv2d* conv, const conv_region* region, void* scratch);
} conv_method;

extern const conv_method kiln_conv_pointwise, kiln_conv_indirect, kiln_conv_winograd,
    kiln_conv_depthwise, kiln_conv_planar_pointwise, kiln_conv_planar_depthwise;

#define CONV_NO_CLAMP ((kiln_clamp){-INFINITY, INFINITY})

enum {
  CONV_MAX_KERNELS = 6,
  CONV_MAX_SIZE = 1 << 24,  // of channels, heights and widths
  CONV_SHORT_ROW = 256      // floats in a row of the window, up to which it is read as one piece
};

struct kiln_f32_conv2d {
  kiln_layout layout;
  size_t input_channels, output_channels, groups, group_inputs, group_outputs, taps;
  conv_axis vertical, horizontal;
  size_t planned_rows, planned_columns;  // of the output
  kiln_clamp clamp;
  size_t lanes, cache_bytes;  // of the widest vector in use, and of the level 2 cache

  const conv_method* method;
  kiln_conv2d_plan plan;
  const kiln_kernel* kernels[CONV_MAX_KERNELS + 1];  // kernels[0] multiplies
  const kiln_f32_pack_kernel* pack;
  kiln_f32_winograd_set winograd;
  const kiln_f32_binary_kernel* add;
  const kiln_f32_transpose_kernel* transpose;
  size_t pixel_unit, channel_unit;  // regions start at multiples of these
  size_t scratch_bytes;             // for each thread, before staging

  float *packed, *bias;
  float* zeros;  // the input's padding: a pixel, or a short row
};

static inline size_t conv_reach(conv_axis axis) {
  return kiln_plus(kiln_times(axis.kernel - 1, axis.dilation), 1);
}

// 0 if the padded input is smaller than the window.
static inline size_t conv_outputs(conv_axis axis, size_t inputs) {
  const size_t padded = axis.pad_before + inputs + axis.pad_after;
  return padded < conv_reach(axis) ? 0 : (padded - conv_reach(axis)) / axis.stride + 1;
}

// Whether each output pixel depends on the input pixel in its place alone.
static inline bool conv_is_pointwise(const kiln_f32_conv2d* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  return conv->taps == 1 && v.stride == 1 && h.stride == 1 &&
         (v.pad_before | v.pad_after | h.pad_before | h.pad_after) == 0;
}

// Adds a selector's answer to the plan. The first may be overruled by a profile's kernel for the
// same operation. False if there is none.
bool kiln_conv_use(kiln_f32_conv2d* conv, const void* selected, const kiln_kernel* tuned);

// The part of a region that makes `count` outputs from `first` on, along each axis.
typedef struct {
  size_t first, count;
} conv_range;
conv_region kiln_conv_part(const kiln_f32_conv2d* conv, const conv_region* whole, conv_range rows,
                           conv_range columns, conv_range channels);

// Share `index` of `shares` nearly equal ones, each starting at a multiple of `unit`.
conv_range kiln_conv_share(size_t size, size_t unit, size_t shares, size_t index);

#endif  // KILN_OPERATORS_CONV_CONV_H
