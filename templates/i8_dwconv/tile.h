// A tile is up to eight neighbouring outputs of one vector of channels. It reads only cells, so it
// meets no edge of the input.
#ifndef KILN_I8_DWCONV_TILE_H
#define KILN_I8_DWCONV_TILE_H

#include "cells.h"

enum { MAX_PIXELS = 8 };

// Constants, from which the compiler makes each kernel. family.toml explains the last two.
typedef struct {
  size_t width, stride, pixels, columns;
} design;

// A row of a strip's outputs, for the channels in hand.
typedef struct {
  vi8_range range;
  vi32 starts[MAX_VECTORS];  // the bias, less the zero point's share of the rows in use
  vf32 scales[MAX_VECTORS];
  vector_list vectors;
  size_t rows;            // of the window, that lie inside the input
  vi8* cells[MAX_WIDTH];  // of those rows in order; the rest are spare
  const vi8* weights;     // [vector][row][phase][group], from the first row in use
  uint8_t* output;
  size_t pixel_stride;
} output_row;

// Adds a row of the window. Each cell is loaded once, and goes to all the windows that hold it.
// Cells of the same phases come together, which takes fewer registers for weights.
KILN_INLINE void add_row(const design d, const size_t pixels, const vi8* cells, const vi8* weights,
                         vi32 sums[MAX_PIXELS]) {
  const size_t groups = GROUPS(d.width, d.stride), spacing = CELL_COLUMNS / 2;
  KILN_UNROLLED
  for (size_t first = 0; first < spacing; first++) {
    KILN_UNROLLED
    for (size_t j = first; j < CELLS_UNDER(pixels, d.width, d.stride); j += spacing) {
      const vi8 cell = cells[j * MAX_VECTORS];
      KILN_UNROLLED
      for (size_t i = 0; i < 2 * groups; i += d.stride) {
        // The output whose window has this cell as its group g. Left of the tile it wraps round.
        const size_t g = i / 2, p = (2 * j + i % 2 - g * CELL_COLUMNS) / d.stride;
        if (p >= pixels) continue;
        sums[p] = add_products(sums[p], cell, weights[p % PHASES(d.stride) * groups + g]);
      }
    }
  }
}

// The last pixel is stored only if `is_whole`.
KILN_INLINE void finish_tile(const size_t pixels, bool is_whole, vi32 sums[MAX_PIXELS], vf32 scale,
                             vi8_range range, uint8_t* output, size_t pixel_stride) {
  KILN_UNROLLED
  for (size_t p = 0; p < MAX_PIXELS; p++)
    sums[p] = p < pixels ? vi32_round_far(vf32_mul(vi32_to_f32(sums[p]), scale)) : sums[p - 2];
  const vi8 bytes[] = {vi8_finish(sums, range), vi8_finish(sums + 4, range)};
  KILN_UNROLLED
  for (size_t p = 0; p < pixels; p++) {
    if (p == 4) output = kiln_opaque_offset(output, 4 * pixel_stride);
    if (p + 1 < pixels || is_whole)
      vi8_store_quarter(output + p % 4 * pixel_stride, bytes[p / 4], p % 4);
  }
}

// A tile for each vector, from column x of the strip.
KILN_INLINE void convolve_tiles(const design d, const size_t pixels, const output_row* row,
                                size_t x, bool is_whole) {
  const size_t in_row = WEIGHTS_IN_ROW(d.width, d.stride), pixel_stride = row->pixel_stride;
  const size_t rows = row->rows, count = row->vectors.count;
  const vi8* weights = row->weights;
  uint8_t* output = row->output + x * pixel_stride;
  KILN_ROLLED
  for (size_t v = 0; v < count; v++, weights += d.width * in_row) {
    const size_t first = x * d.stride / 2 * MAX_VECTORS + v;
    vi32 sums[MAX_PIXELS];
    KILN_UNROLLED
    for (size_t p = 0; p < pixels; p++) sums[p] = row->starts[v];
    if (d.width == 3 && pixels == 8 && rows == 3) {  // so short that the loop's own cost shows
      KILN_UNROLLED
      for (size_t r = 0; r < 3; r++)
        add_row(d, pixels, kiln_opaque_offset(row->cells[r], first), weights + r * in_row, sums);
    } else {
      KILN_ROLLED
      for (size_t r = 0; r < rows; r++)
        add_row(d, pixels, kiln_opaque_offset(row->cells[r], first), weights + r * in_row, sums);
    }
    finish_tile(pixels, is_whole, sums, row->scales[v], row->range,
                kiln_opaque_offset(output, row->vectors.offsets[v]), pixel_stride);
  }
}

// There is code for each even number of pixels.
KILN_INLINE void convolve_row(const design d, const output_row* row, size_t columns) {
  size_t x = 0;
  for (; x + d.pixels - 1 <= columns; x += d.pixels)
    convolve_tiles(d, d.pixels, row, x, x + d.pixels <= columns);
  const bool is_whole = columns % 2 == 0;
  const size_t end = columns + columns % 2;
  if (x + 2 == end) convolve_tiles(d, 2, row, x, is_whole);
  if (d.pixels > 4 && x + 4 == end) convolve_tiles(d, 4, row, x, is_whole);
  if (d.pixels > 6 && x + 6 == end) convolve_tiles(d, 6, row, x, is_whole);
}

#endif  // KILN_I8_DWCONV_TILE_H
