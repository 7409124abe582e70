// The inside of a convolution.
//
// A run (run.c) is cut into regions (split.c), each a small convolution of its own, which the
// layer's method computes. Most methods work in NHWC; staging.c brings other layouts to them one
// window at a time. A transposed convolution is several ordinary ones (phases.h).
//
// The files of this folder know only the size of an element. The methods, and the planner that
// chooses among them, are in the folder of their type.
#ifndef KILN_OPERATORS_CONV_LAYER_H
#define KILN_OPERATORS_CONV_LAYER_H

#include <kiln/conv2d.h>
#include <kiln/table.h>

#include "operators/conv/geometry.h"

enum {
  CONV_MAX_KERNELS = 8,
  CONV_MAX_SIZE = 1 << 24,     // of channels, heights and widths
  CONV_MAX_OUTPUTS = 1 << 30,  // along an axis, so that positions on it fit a ptrdiff_t
  CONV_SHORT_ROW = 256  // elements in a row of the window, up to which it is read as one piece
};

typedef struct conv_layer conv_layer;

typedef struct {
  size_t row, pixel, channel;
} conv_strides;

typedef struct {
  conv_extent rows, columns;
  size_t first_channel, channels;  // of the output
  const void* input;               // at channel 0
  const void* residual;            // optional; like `output`
  void* output;                    // at `first_channel`
  conv_strides input_strides, residual_strides, output_strides;
} conv_region;

// The caller's weights, as [group][output channel of the group][tap][input channel of the group].
typedef struct {
  const void* values;
  size_t group_stride, n_stride, tap_stride, k_stride;
} conv_weights;

typedef void conv_work(const conv_layer* conv, const conv_region* region, void* scratch);

typedef struct {
  const char* name;
  kiln_layout layout;  // the one that `run` takes
  // Chooses kernels, and sets the plan's packed_bytes, the units and scratch_bytes.
  kiln_status (*prepare)(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned);
  kiln_status (*pack)(const conv_layer* conv, conv_weights weights);
  conv_work* run;
} conv_method;

// A type of element, as far as moving it about needs to know.
typedef struct {
  size_t bytes;
  // output[column][row] = input[row][column], with a kernel that `select_transpose` gave.
  const kiln_kernel* (*select_transpose)(const kiln_table* table, size_t rows, size_t columns);
  void (*transpose)(const kiln_kernel* kernel, size_t rows, size_t columns, const void* input,
                    size_t input_stride, void* output, size_t output_stride);
} conv_element;

struct conv_layer {
  // What it computes.
  const conv_element* element;
  kiln_layout layout;
  size_t input_channels, output_channels, groups, group_inputs, group_outputs, taps;
  conv_axis vertical, horizontal;
  bool residual_last;  // so it cannot share the output's memory

  // What it is planned for.
  bool keeps_old_sums;  // only methods that add in the order of the first release may be used
  size_t planned_rows, planned_columns;  // of the output
  size_t lanes, cache_bytes;             // of the widest vector in use, and of the level 2 cache

  // How it is computed.
  const conv_method* method;
  kiln_conv2d_plan plan;
  const kiln_kernel* kernels[CONV_MAX_KERNELS + 1];       // kernels[0] multiplies
  const kiln_kernel *many_rows, *pack, *add, *transpose;  // NULL unless the method needs them
  const void* transforms;                                 // Winograd's matrices
  size_t row_unit, column_unit, channel_unit;             // regions start at multiples of these
  size_t repeats;        // the method reads each input channel this many times in a row
  bool planes_apart;     // each output channel reads one plane of the input and no more
  size_t scratch_bytes;  // for each thread, before staging
  conv_layer* phases;    // if the method has them: see phases.h

  // What it computes with.
  void* packed;
  const void* bias;
  const void* padding;   // a pixel, or a short row, of the value that surrounds the input
  const void* epilogue;  // what the methods of its type do to their sums
};

static inline bool conv_is_transposed(const conv_layer* conv) { return conv->vertical.transposed; }

// Whether each output pixel depends on the input pixel in its place alone.
static inline bool conv_is_pointwise(const conv_layer* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  return conv->taps == 1 && v.stride == 1 && h.stride == 1 && !conv_is_transposed(conv) &&
         (v.pad_before | v.pad_after | h.pad_before | h.pad_after) == 0;
}

static inline conv_strides conv_pixel_strides(size_t columns, size_t pixel_stride) {
  return (conv_strides){columns * pixel_stride, pixel_stride, 1};
}

static inline size_t conv_offset(conv_strides strides, size_t row, size_t column, size_t channel) {
  return row * strides.row + column * strides.pixel + channel * strides.channel;
}

// So many elements further on. NULL stays NULL.
static inline void* conv_advance(const conv_layer* conv, const void* data, size_t elements) {
  return data != NULL ? (char*)data + elements * conv->element->bytes : NULL;
}

// Adds a selector's answer to the plan, unless it is there. It may be overruled by a profile's
// kernel for the same operation. False if there is none.
bool kiln_conv_use(conv_layer* conv, const void* selected, const kiln_kernel* tuned);

// The part of a region that makes these of its outputs.
conv_region kiln_conv_part(const conv_layer* conv, const conv_region* whole, kiln_range rows,
                           kiln_range columns, kiln_range channels);

// The most outputs in a part, along each axis.
typedef struct {
  size_t rows, columns, channels;
} conv_box;

// Cuts a region into nearly equal parts that fit a box, and does the work on each.
void kiln_conv_for_each_part(const conv_layer* conv, const conv_region* region, conv_box box,
                             conv_work* work, void* scratch);

#endif  // KILN_OPERATORS_CONV_LAYER_H
