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
  CONV_SHORT_ROW = 1024  // elements in a row of the window, up to which it is read as one piece
};

typedef struct conv_layer conv_layer;

typedef struct {
  size_t row, pixel, channel, image;
} conv_strides;

typedef struct {
  conv_extent rows, columns;
  size_t first_channel, channels;  // of the output
  const void* input;               // at channel 0
  const void* residual;            // optional; like `output`
  void* output;                    // at `first_channel`
  conv_strides input_strides, residual_strides, output_strides;
  size_t images;        // a method gets only one, unless its layer `folds_batches`
  bool mostly_padding;  // in the windows of the whole image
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
  bool takes_any_layout;  // so that nothing is staged for it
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
  const conv_element* element;         // of the input, the weights and the residual
  const conv_element* output_element;  // which is another only if there is no residual
  kiln_layout layout;
  size_t input_channels, output_channels, groups, group_inputs, group_outputs, taps;
  conv_axis vertical, horizontal;
  bool axes_swapped;      // `vertical` runs along the caller's rows: see kiln_conv_swap_axes()
  bool residual_last;     // so it cannot share the output's memory
  kiln_type weight_type;  // the caller's, for the methods of f32/half.h

  // What it is planned for.
  size_t planned_rows, planned_columns;  // of the output
  size_t lanes, cache_bytes;             // of the base level's vectors, and of the level 2 cache

  // How it is computed.
  const conv_method* method;
  kiln_conv2d_plan plan;
  const kiln_kernel* kernels[CONV_MAX_KERNELS + 1];              // kernels[0] multiplies
  const kiln_kernel *many_rows, *pack, *add, *transpose, *copy;  // NULL unless they are needed
  const void* transforms;                                        // Winograd's matrices
  size_t row_unit, column_unit, channel_unit;  // regions start at multiples of these
  size_t repeats;        // the method reads each input channel this many times in a row
  bool planes_apart;     // each output channel reads one plane of the input and no more
  bool folds_batches;    // the method takes regions of several images
  bool tiles_are_lines;  // Winograd works along one axis only
  size_t scratch_bytes;  // for each thread, before staging
  conv_layer* phases;    // if the method has them: see phases.h
  conv_layer* spare;     // optional: another plan, for inputs of up to `spare_pixels`
  size_t spare_pixels;

  // What it computes with.
  const kiln_kernel* output_transpose;  // if the output is staged
  void* packed;
  const void* bias;
  const void* padding;   // a pixel, or a short row, of the value that surrounds the input
  const void* epilogue;  // what the methods of its type do to their sums
};

static inline bool conv_is_transposed(const conv_layer* conv) { return conv->vertical.transposed; }

// The plan for an input of this size. It does not depend on the batch, so neither do the bits.
static inline const conv_layer* conv_for_size(const conv_layer* conv, size_t height, size_t width) {
  return conv->spare != NULL && kiln_times(height, width) <= conv->spare_pixels ? conv->spare
                                                                                : conv;
}

// Whether each output pixel depends on the input pixel in its place alone.
static inline bool conv_is_pointwise(const conv_layer* conv) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  return conv->taps == 1 && v.stride == 1 && h.stride == 1 && !conv_is_transposed(conv) &&
         (v.pad_before | v.pad_after | h.pad_before | h.pad_after) == 0;
}

// The outputs of one Winograd tile, or else 1; if transposed, those of all its phases.
static inline size_t conv_tile_pixels(const conv_layer* conv) {
  const size_t tile = kiln_max(conv->plan.winograd_tile, 1);
  const size_t phases =
      conv_is_transposed(conv) ? kiln_times(conv->vertical.stride, conv->horizontal.stride) : 1;
  return kiln_times3(tile, conv->tiles_are_lines ? 1 : tile, phases);
}

static inline size_t conv_block_pixels(const conv_layer* conv) {
  return kiln_times(kiln_max(conv->plan.block, 1), conv_tile_pixels(conv));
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

// The groups that a region's channels belong to.
static inline kiln_range conv_groups_of(const conv_layer* conv, const conv_region* region) {
  if (conv->groups == 1) return (kiln_range){0, 1};
  const size_t first = region->first_channel / conv->group_outputs;
  const size_t end = kiln_divide_up(region->first_channel + region->channels, conv->group_outputs);
  return (kiln_range){first, end - first};
}

// How many rows of a region's output follow one another in memory: one, an image's, or all.
static inline size_t conv_joined_rows(const conv_region* region) {
  const conv_strides strides = region->output_strides;
  const size_t rows = region->rows.outputs;
  const size_t row = region->columns.outputs * strides.pixel;
  if (rows > 1 && strides.row != row) return 1;
  return strides.image == rows * row ? region->images * rows : rows;
}

static inline void* conv_advance_output(const conv_layer* conv, const void* data, size_t elements) {
  return data != NULL ? (char*)data + elements * conv->output_element->bytes : NULL;
}

// Adds a selector's answer to the plan, unless it is there. It may be overruled by a profile's
// kernel for the same operation. False if there is none.
bool kiln_conv_use(conv_layer* conv, const void* selected, const kiln_kernel* tuned);

// Methods are fastest along rows, so a signal that lies in a column is computed as a row. The
// window must be one tap wide or tall, so that its weights keep their order.
void kiln_conv_swap_axes(conv_layer* conv);

// Whether so few taps meet the input of a whole image that it pays to leave the others out.
bool kiln_conv_is_mostly_padding(const conv_layer* conv, conv_extent rows, conv_extent columns);

// Some of a region's images.
conv_region kiln_conv_images(const conv_layer* conv, const conv_region* whole, kiln_range images);

// The part of a region that makes these of its outputs.
conv_region kiln_conv_part(const conv_layer* conv, const conv_region* whole, kiln_range rows,
                           kiln_range columns, kiln_range channels);

// The most outputs in a part, along each axis.
typedef struct {
  size_t rows, columns, channels;
  size_t images;  // 0 is 1
} conv_box;

static inline conv_box conv_box_of(const conv_region* region) {
  return (conv_box){region->rows.outputs, region->columns.outputs, region->channels,
                    region->images};
}

// Cuts a region into nearly equal parts that fit a box, and does the work on each.
void kiln_conv_for_each_part(const conv_layer* conv, const conv_region* region, conv_box box,
                             conv_work* work, void* scratch);

#endif  // KILN_OPERATORS_CONV_LAYER_H
