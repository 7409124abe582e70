// A tile is a few neighbouring pixels of one output row, by a few vectors of channels. A span is
// the tiles of those pixels for a run of channels: their place is worked out once for all of them.
#include <kiln/simd/tile.h>
#include <kiln/simd/walk.h>

// The taps of a window that fall inside the input, and the position of the first (0 if none does).
//
//     padded input   . . # # # # #       pad = 2
//     taps             0   1   2         start = 1, dilation = 2
//                          ^             first = 1, end = 3, position = 1
typedef struct {
  size_t first, end, position;
} tap_range;

KILN_INLINE tap_range taps_inside(size_t start, size_t pad, size_t dilation, size_t taps,
                                  size_t size) {
  tap_range range = {0, taps, 0};
  while (range.first < taps && start + range.first * dilation < pad) range.first++;
  while (range.end > range.first && start + (range.end - 1) * dilation >= pad + size) range.end--;
  if (range.first < range.end) range.position = start + range.first * dilation - pad;
  return range;
}

// A row's pixels are shared out evenly, because a short last tile would wait on its few sums.
typedef struct {
  size_t tiles, pixels;
  size_t wider;  // this many tiles, the first, have one pixel more
} row_split;

KILN_INLINE row_split split_row(size_t width, const size_t most_pixels) {
  const size_t tiles = (width + most_pixels - 1) / most_pixels;
  return (row_split){.tiles = tiles, .pixels = width / tiles, .wider = width % tiles};
}

KILN_INLINE size_t first_pixel(row_split split, size_t tile) {
  return tile * split.pixels + kiln_smaller(tile, split.wider);
}

// The output is made a block at a time. With few channels it is all one block, since the hardware
// prefetches whole rows best. With many, a row of input would leave the first-level cache before
// the next output row reads it again. A block is then one tile wide, and takes some of the channels
// down a band of rows. The order of the spans:
//
//     few channels        many, in two runs
//      0  1  2  3          0,3   6,9   12,15
//      4  5  6  7          1,4   7,10  ...
//      8  9 10 11          2,5   8,11
typedef struct {
  size_t y, end_y, tile, end_tile;
} output_block;

typedef struct {
  size_t rows, tiles, channels;
} block_size;

KILN_INLINE block_size block_size_for(const kiln_f32_dwconv_hwc_kernel_args* args, row_split split,
                                      const size_t panel) {
  const size_t run = (64 + panel - 1) / panel * panel;
  // Pixels a multiple of 2 KiB apart share two sets of the cache at most, so nothing would stay.
  if (args->channels <= run || args->input_pixel_stride % 512 == 0) {
    return (block_size){args->output_height, split.tiles, args->channels};
  }
  return (block_size){.rows = 16, .tiles = 1, .channels = run};
}

// What a span reads and writes. Pointers and offsets are those of channel 0.
typedef struct {
  size_t first, end;     // channels
  const float* input;    // in the window's first row inside the input
  size_t rows;           // of the window, inside the input
  size_t row_step;       // floats from one of them to the next
  size_t column_step;    // likewise
  size_t left, right;    // columns of padding; for any width, the range of taps inside the input
  const float* weights;  // at that first row
  size_t taps, kernel_width;
  const float* bias;
  size_t output;     // offset
  vf32_epilogue to;  // for the whole output
} window_span;

// The size of a tile. All but the tail are constants.
typedef struct {
  size_t pixels, vectors;
  bool partial;  // it is one vector wide, and has only the channels of `tail`
  vtail tail;
} tile_dims;

// The part of a span that all tiles share.
KILN_INLINE window_span span_of(const kiln_f32_dwconv_hwc_kernel_args* args) {
  return (window_span){.row_step = args->dilation_height * args->input_row_stride,
                       .column_step = args->dilation_width * args->input_pixel_stride,
                       .taps = args->kernel_height * args->kernel_width,
                       .kernel_width = args->kernel_width,
                       .bias = args->bias,
                       .to = {.output = args->output,
                              .residual = args->residual,
                              .stride = args->output_pixel_stride,
                              .clamp = &args->clamp,
                              .skip_max = !(args->clamp.max < INFINITY)}};
}

// The span's epilogue, with what the tile knows as constants.
KILN_INLINE vf32_epilogue epilogue_for(const window_span* span, tile_dims dims) {
  vf32_epilogue to = span->to;
  to.skip_min = false, to.partial = dims.partial, to.tail = dims.tail;
  return to;
}
