// A few vectors of channels go down the image in strips of a few columns. Each row of a strip is
// made into cells once, in a ring that holds a window's rows and stays in the first cache.
#ifndef KILN_I8_DWCONV_STRIPS_H
#define KILN_I8_DWCONV_STRIPS_H

#include "tile.h"

// The channels in hand, and what has been prepared for them.
typedef struct {
  output_row row;
  vi8_bits padding;
  vi32 biases[MAX_VECTORS];
  vi32 zero_rows[MAX_VECTORS][MAX_WIDTH];  // what each row of weights makes of the zero point
  size_t first;
  vi8* weights;
} channel_group;

typedef void row_function(const output_row* row, size_t columns);

KILN_INLINE void prepare_vector(const design d, const layer* args, channel_group* group, size_t v) {
  const size_t channel = group->first + group->row.vectors.offsets[v];
  group->biases[v] = vi32_load(args->bias + channel);
  group->row.scales[v] = vf32_load(args->scale + channel);
  const vi8 zero = padding_cell(group->padding.bytes, args->input_type == KILN_I8);
  for (size_t r = 0; r < args->kernel_height; r++) {
    vi8* weights = group->weights + (v * d.width + r) * WEIGHTS_IN_ROW(d.width, d.stride);
    make_weights(args->weights + r * d.width * args->tap_stride + channel, args->tap_stride,
                 d.width, d.stride, weights);
    vi32 total = vi32_splat(0);
    KILN_UNROLLED
    for (size_t g = 0; g < GROUPS(d.width, d.stride); g++)
      total = add_products(total, zero, weights[g]);
    group->zero_rows[v][r] = total;
  }
}

// Rows of padding are skipped, so the zero point is taken off for the others alone.
KILN_NOINLINE void use_rows(channel_group* group, size_t first, size_t count) {
  for (size_t v = 0; v < group->row.vectors.count; v++) {
    vi32 start = group->biases[v];
    for (size_t r = first; r < first + count; r++) start = vi32_sub(start, group->zero_rows[v][r]);
    group->row.starts[v] = start;
  }
  group->row.rows = count;
}

KILN_INLINE void stage_vectors(input_row row, size_t column, size_t count, vector_list vectors,
                               bool is_signed, vi8* cells) {
  if (is_signed) {
    make_cells(row, column, count, vectors, true, cells);
  } else {
    make_cells(row, column, count, vectors, false, cells);
  }
}

// Most groups are whole, and for those the offsets are constants.
KILN_NOINLINE void stage_row(const layer* args, const channel_group* group, size_t y, size_t column,
                             size_t count, vi8* cells) {
  const input_row row = {(const uint8_t*)args->input + y * args->input_row_stride + group->first,
                         args->input_width, args->input_pixel_stride, group->padding.bytes};
  const size_t lanes = VF32_LANES, *offsets = group->row.vectors.offsets;
  const bool is_signed = args->input_type == KILN_I8;
  if (offsets[3] == 3 * lanes) {
    const vector_list whole = {4, {0, lanes, 2 * lanes, 3 * lanes}};
    stage_vectors(row, column, count, whole, is_signed, cells);
  } else {
    const size_t vectors = group->row.vectors.count;
    const vector_list some = {vectors > 1 ? vectors : 1, {0, offsets[1], offsets[2], offsets[3]}};
    stage_vectors(row, column, count, some, is_signed, cells);
  }
}

// The place of the oldest row goes to the back of the ring.
KILN_INLINE void drop_row(const design d, output_row* row) {
  vi8* oldest = row->cells[0];
  KILN_UNROLLED
  for (size_t r = 0; r + 1 < d.width; r++) row->cells[r] = row->cells[r + 1];
  row->cells[d.width - 1] = oldest;
}

KILN_INLINE void convolve_strip(const design d, row_function* make_row, const layer* args,
                                channel_group* group, size_t x, size_t columns) {
  const size_t cells = CELLS_UNDER(columns + columns % 2, d.width, d.stride);
  const size_t column = x * d.stride - args->pad_left, bottom = args->pad_top + args->input_height;
  output_row* row = &group->row;
  row->output = (uint8_t*)args->output + x * args->output_pixel_stride + group->first;
  // Rows of the input count from the top of the padding. The ring has those from `held` to
  // `staged`.
  size_t held = args->pad_top, staged = held;
  for (size_t y = 0, top = 0; y < args->output_height; y++, top += args->stride_height) {
    for (; held < top; held++) drop_row(d, row);
    if (staged < held) staged = held;
    for (; staged < kiln_smaller(top + args->kernel_height, bottom); staged++)
      stage_row(args, group, staged - args->pad_top, column, cells, row->cells[staged - held]);
    const size_t skipped = kiln_smaller(held - top, d.width), rows = staged - held;
    const vi8* weights = group->weights + skipped * WEIGHTS_IN_ROW(d.width, d.stride);
    if (weights != row->weights || rows != row->rows) use_rows(group, skipped, rows);
    row->weights = weights;
    make_row(row, columns);
    row->output = kiln_opaque_offset(row->output, args->output_row_stride);
  }
}

// There are at least VF32_LANES channels.
KILN_INLINE void convolve_strips(const design d, row_function* make_row, const layer* args,
                                 vi8* weights, vi8* ring) {
  channel_group group;
  group.row.range = vi8_range_of(args->output_zero_point, args->clamp.min, args->clamp.max);
  group.row.pixel_stride = args->output_pixel_stride;
  group.padding = vi8_bits_of(vi8_splat((uint8_t)args->input_zero_point));
  group.weights = weights;
  for (size_t r = 0; r < d.width; r++)
    group.row.cells[r] = ring + r * CELLS_UNDER(d.columns, d.width, d.stride) * MAX_VECTORS;
  // Strips of nearly equal width, in whole fours.
  const size_t width = args->output_width, strips = (width + d.columns - 1) / d.columns;
  const size_t columns = (width + 4 * strips - 1) / (4 * strips) * 4;
  const size_t last = args->channels - VF32_LANES;
  vector_list* vectors = &group.row.vectors;
  for (size_t next = 0; next < args->channels;) {
    group.first = kiln_smaller(next, last);
    *vectors = (vector_list){0};
    for (size_t v = 0; v < MAX_VECTORS && next < args->channels; v++, next += VF32_LANES) {
      vectors->offsets[vectors->count++] = kiln_smaller(next, last) - group.first;
      prepare_vector(d, args, &group, v);
    }
    group.row.weights = NULL;  // so that the first row sets the starts
    for (size_t x = 0; x < width; x += columns)
      convolve_strip(d, make_row, args, &group, x, kiln_smaller(columns, width - x));
  }
}

#endif  // KILN_I8_DWCONV_STRIPS_H
