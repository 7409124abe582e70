#include "operators/conv/pointers.h"

#include <string.h>

size_t kiln_conv_piece_pixels(const conv_layer* conv, size_t pixel_stride) {
  const conv_axis h = conv->horizontal;
  const bool adjacent =
      conv->groups == 1 && h.dilation == 1 && pixel_stride == conv->input_channels;
  if (!adjacent || conv->input_channels * conv->element->bytes >= KILN_CACHE_LINE) return 1;
  if (h.kernel * conv->input_channels <= CONV_SHORT_ROW) return h.kernel;
  size_t pixels = CONV_SHORT_ROW / conv->input_channels;
  while (h.kernel % pixels != 0) pixels--;
  return pixels;
}

size_t kiln_conv_table_bytes(const conv_layer* conv, size_t pixels) {
  const size_t merged = kiln_conv_piece_pixels(conv, conv->input_channels);
  const size_t patch_bytes = merged > 1 ? merged * conv->input_channels * conv->element->bytes : 0;
  return kiln_times3(pixels, conv->taps / merged,
                     kiln_max(sizeof(void*) + patch_bytes, merged * sizeof(void*)));
}

typedef struct {
  char* patches;         // room for the pieces that lie partly in the padding
  size_t count, merged;  // pixels in the block, and in a piece
} piece_table;

// A piece that starts at `column`, which wraps round if it is left of the input.
static const void* edge_piece(const conv_layer* conv, const conv_region* region, const char* row,
                              size_t column, piece_table* table) {
  if (table->merged == 1) return conv->padding;
  const size_t pixel_bytes = conv->input_channels * conv->element->bytes;
  char* patch = table->patches;
  table->patches += table->merged * pixel_bytes;
  memcpy(patch, conv->padding, table->merged * pixel_bytes);
  size_t begin = 0;
  while (begin < table->merged && column + begin >= region->columns.inputs) begin++;
  if (begin == table->merged) return patch;
  const size_t count = kiln_min(table->merged - begin, region->columns.inputs - (column + begin));
  memcpy(patch + begin * pixel_bytes, row + (column + begin) * pixel_bytes, count * pixel_bytes);
  return patch;
}

// With three channels this loop is a good part of the layer, so it is kept lean.
static void point_along(const void** pointers, size_t count, const char* first, size_t step) {
  size_t offset = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++, offset += step) pointers[i] = first + offset;
}

// Fills in the pieces of some pixels of one output row.
static void point_at_row(const conv_layer* conv, const conv_region* region, size_t y, kiln_range xs,
                         const void** pointers, piece_table* table) {
  const conv_axis v = conv->vertical;
  const conv_axis h = conv->horizontal;
  const size_t starts =
      region->columns.inputs + 1 - kiln_min(table->merged, region->columns.inputs + 1);
  const size_t row_bytes = region->input_strides.row * conv->element->bytes;
  const size_t pixel_bytes = region->input_strides.pixel * conv->element->bytes;
  const void* padding = conv->padding;
  for (size_t ky = 0; ky < v.kernel; ky++) {
    const size_t input_row = y * v.stride + ky * v.dilation - region->rows.pad;
    for (size_t kx = 0; kx < h.kernel; kx += table->merged, pointers += table->count) {
      if (input_row >= region->rows.inputs) {
        for (size_t i = 0; i < xs.count; i++) pointers[i] = padding;
        continue;
      }
      const char* row = (const char*)region->input + input_row * row_bytes;
      const size_t column = xs.first * h.stride + kx * h.dilation - region->columns.pad;
      size_t begin = 0;
      size_t end = xs.count;
      for (; begin < end && column + begin * h.stride >= starts; begin++) {
        pointers[begin] = edge_piece(conv, region, row, column + begin * h.stride, table);
      }
      for (; begin < end && column + (end - 1) * h.stride >= starts; end--) {
        pointers[end - 1] = edge_piece(conv, region, row, column + (end - 1) * h.stride, table);
      }
      if (begin == end) continue;
      point_along(pointers + begin, end - begin, row + (column + begin * h.stride) * pixel_bytes,
                  h.stride * pixel_bytes);
    }
  }
}

void kiln_conv_fill_table(const conv_layer* conv, const conv_region* region, size_t row,
                          kiln_range pixels, const void** table) {
  const size_t merged = kiln_conv_piece_pixels(conv, region->input_strides.pixel);
  const size_t width = region->columns.outputs;
  piece_table pieces = {(char*)(table + conv->taps / merged * pixels.count), pixels.count, merged};
  size_t y = row + pixels.first / width;
  conv_region image = *region;
  for (size_t done = 0, x = pixels.first % width; done < pixels.count; x = 0, y++) {
    for (; y >= image.rows.outputs; y -= image.rows.outputs) {
      image.input = conv_advance(conv, image.input, image.input_strides.image);
    }
    const kiln_range xs = {x, kiln_min(width - x, pixels.count - done)};
    point_at_row(conv, &image, y, xs, table + done, &pieces);
    done += xs.count;
  }
}
