// A tile is a few neighbouring pixels of one output row, by a few vectors of channels. A span is
// the tiles of those pixels for a run of channels: their place is worked out once for all of them.
#include <kiln/simd/tile.h>
#include <kiln/simd/walk.h>

// What a span reads and writes. Pointers and offsets are those of channel 0.
typedef struct {
  size_t first, middle, end;  // channels: whole tiles up to the middle, then single vectors
  const float* input;         // in the window's first row inside the input
  size_t rows;                // of the window, inside the input
  size_t row_step;            // floats from one of them to the next
  size_t column_step;         // likewise
  size_t left, right;         // columns of padding; for any width, the taps that some pixel has
  const float* weights;       // at that first row; they are packed as [panel][tap][channel]
  size_t panel, taps, kernel_width;
  const float* bias;
  size_t output;     // offset
  vf32_epilogue to;  // for the whole output
  // Only for any width.
  size_t stride, dilation, input_width;  // in columns
  size_t pixel_step;                     // floats from one output's window to the next
  size_t first_tap;                      // of `weights`
  size_t column;                         // of `input`
  size_t inner_columns;  // a tap that the first pixel has in one of these, all pixels have
} window_span;

// The constants of a tile's code.
typedef struct {
  size_t window, stride;  // along a row; 0 for any
  size_t pixels, vectors;
  bool partial;  // it is one vector wide, and has only the channels of its tail
} tile_dims;

// ---- One width and stride

// Adds one row of the window. Neighbouring outputs share input columns,
// so each is loaded once and goes to all the windows that hold it. walk.h has the picture.
KILN_INLINE void add_row(vf32_row* c, tile_dims dims, const window_span* span, const float* input,
                         const float* weights, size_t panel, vtail tail) {
  vf32_row w[7];
  KILN_UNROLLED
  for (size_t kx = 0; kx < dims.window; kx++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++)
      w[kx][v] = vf32_load(weights + kx * panel + v * VF32_LANES);
  }

  kiln_walk columns = {.anchor = input,
                       .stride = span->column_step,
                       .span = (dims.pixels - 1) * dims.stride + dims.window,
                       .half = dims.window / 2,
                       .before = span->left,
                       .after = span->right};
  KILN_UNROLLED
  for (size_t j = 0; j < columns.span; j++) {
    const float* pixel = kiln_walk_to(&columns, j);
    if (!KILN_LIKELY(kiln_walk_has(&columns, j))) continue;
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      const vf32 value = vf32_load_part(pixel + v * VF32_LANES, dims.partial, tail);
      KILN_UNROLLED
      for (size_t kx = dims.window; kx-- > 0;) {
        const size_t x = kiln_walk_output(j, kx, dims.stride);
        if (x >= dims.pixels) continue;
        c[x][v] = vf32_accumulate(value, w[kx][v], c[x][v]);
        if (dims.vectors > 1) c[x][v] = vf32_compute_now(c[x][v]);
      }
    }
  }
}

KILN_INLINE void add_window(vf32_row* c, tile_dims dims, const window_span* span,
                            const float* input, const float* weights, size_t panel, vtail tail) {
  KILN_ROLLED
  for (size_t rows = span->rows; rows != 0; rows--, weights += dims.window * panel) {
    add_row(c, dims, span, input, weights, panel, tail);
    input = kiln_opaque_offset(input, span->row_step);
  }
}

// ---- Any width, stride, dilation and padding: a tap at a time, so outputs share only weights

// Adds one tap to the pixels that have it inside the input. `column` is the first pixel's, and
// wraps round to a huge number left of the input.
KILN_INLINE void add_tap(vf32_row* c, tile_dims dims, const window_span* span, const float* input,
                         const vf32* w, size_t column, const bool all_inside, vtail tail) {
  const size_t pixel_step = span->pixel_step;
  KILN_UNROLLED
  for (size_t x = 0; x < dims.pixels; x++, column += span->stride) {
    if (x != 0) input = kiln_opaque_offset(input, pixel_step);
    if (!all_inside && column >= span->input_width) continue;
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[x][v] = vf32_fma(vf32_load_part(input + v * VF32_LANES, dims.partial, tail), w[v], c[x][v]);
    }
  }
}

// Rounding errors grow with the length of a sum, so a large window is summed in blocks of taps.
enum { BLOCK_TAPS = 512 };

// to += from, and from = 0.
KILN_INLINE void move_sums(vf32_row* to, vf32_row* from, tile_dims dims) {
  KILN_UNROLLED
  for (size_t x = 0; x < dims.pixels; x++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      to[x][v] = vf32_add(to[x][v], from[x][v]), from[x][v] = vf32_zero();
    }
  }
}

KILN_INLINE void add_taps(vf32_row* c, tile_dims dims, const bool in_blocks,
                          const window_span* span, const float* input, const float* weights,
                          size_t panel, vtail tail) {
  vf32_row earlier[16];  // the sums of the finished blocks
  if (in_blocks) memset(earlier, 0, dims.pixels * sizeof *earlier);
  size_t row_tap = span->first_tap, block_end = BLOCK_TAPS;
  KILN_ROLLED
  for (size_t rows = span->rows; rows != 0; rows--, row_tap += span->kernel_width) {
    const float* pixel = input;
    KILN_ROLLED
    for (size_t kx = span->left, column = span->column; kx < span->right; kx++) {
      if (in_blocks && !KILN_LIKELY(row_tap + kx < block_end)) {
        move_sums(earlier, c, dims);
        block_end = ((row_tap + kx) / BLOCK_TAPS + 1) * BLOCK_TAPS;
      }
      vf32_row w;
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++)
        w[v] = vf32_load(weights + kx * panel + v * VF32_LANES);
      if (dims.pixels == 1 || KILN_LIKELY(column < span->inner_columns)) {
        add_tap(c, dims, span, pixel, w, column, true, tail);
      } else {
        add_tap(c, dims, span, pixel, w, column, false, tail);
      }
      pixel = kiln_opaque_offset(pixel, span->column_step), column += span->dilation;
    }
    input = kiln_opaque_offset(input, span->row_step), weights += span->kernel_width * panel;
  }
  if (in_blocks) move_sums(c, earlier, dims);
}

// A tile of one pixel has so little work for each tap that it gets code without the blocks too.
KILN_INLINE void add_any_window(vf32_row* c, tile_dims dims, const window_span* span,
                                const float* input, const float* weights, size_t panel,
                                vtail tail) {
  const bool in_blocks = span->taps > BLOCK_TAPS;
  if (dims.pixels == 1 && !in_blocks) {
    add_taps(c, dims, false, span, input, weights, panel, tail);
  } else {
    add_taps(c, dims, in_blocks, span, input, weights, panel, tail);
  }
}
