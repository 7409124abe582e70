// What tiling.h hands to a kernel, and the steps that every way of computing a tile shares.
#include <kiln/simd/tile.h>
#include <kiln/simd/walk.h>

// The constants of a tile's code.
typedef struct {
  size_t rows, vectors;   // of output
  size_t window, stride;  // the window is square
  size_t accumulators;    // sums for each vector of output
} tile_dims;

// Where a tile lies. It is the same in every plane.
typedef struct {
  size_t input;         // offset of its anchor: see tiling.h
  size_t output;        // offset of its first output
  const vmask* masks;   // the lanes of its loads that lie inside the input
  uint8_t top, bottom;  // how many of its input rows are padding
} plane_tile;

// One channel.
typedef struct {
  const float *input, *weights, *bias;
  float* output;
  size_t input_row_stride;
} plane;

// A list of tiles, to compute in each of some channels.
typedef struct {
  const plane_tile *tiles, *tiles_end;
  plane first;
  size_t channels;
  size_t input_plane_stride, output_plane_stride, output_row_stride;
  size_t bias_step;  // 0 if every channel shares one zero
  // With many strips the hardware cannot tell which input comes next, so each tile prefetches a
  // share of the next band. These are bytes: from the start of a plane, and from tile to tile.
  size_t ahead, ahead_step;
  bool prefetch, skip_max;
  kiln_clamp clamp;
} tile_job;

// Returns the address for the next tile.
KILN_INLINE uintptr_t prefetch_share(const tile_job* job, tile_dims dims, uintptr_t ahead) {
  if (!job->prefetch) return ahead;
  const size_t bytes = dims.rows * dims.stride * dims.vectors * dims.stride * sizeof(vf32);
  KILN_UNROLLED
  for (size_t i = 0; i < bytes; i += 64) kiln_prefetch(ahead + i);
  return ahead + job->ahead_step;
}

// The input rows of a tile, from `column` of its first window on.
KILN_INLINE kiln_walk input_rows(plane at, const plane_tile* tile, tile_dims dims, size_t column) {
  return (kiln_walk){.anchor = kiln_opaque_offset(at.input, tile->input + column),
                     .stride = at.input_row_stride,
                     .span = (dims.rows - 1) * dims.stride + dims.window,
                     .half = dims.window / 2,
                     .before = tile->top,
                     .after = tile->bottom};
}

// The first tap in quad q of the weights. The last quad overlaps the one before, so as not to read
// past the window: for nine taps they are 0-3, 4-7 and 5-8.
KILN_INLINE size_t quad_start(tile_dims dims, const size_t q) {
  return kiln_smaller(4 * q, dims.window * dims.window - 4);
}

// ---- Sums
//
// A small tile would wait for each multiply-add to finish. With several accumulators, the taps take
// turns to add to as many sums: c holds that many tiles, one below the other.

KILN_INLINE size_t sum_row(tile_dims dims, const size_t y, const size_t tap) {
  return tap % dims.accumulators * dims.rows + y;
}

KILN_INLINE void start_sums(vf32_row* c, tile_dims dims, vf32 start) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.accumulators * dims.rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) c[i][v] = i < dims.rows ? start : vf32_zero();
  }
}

// `mixed` says that the lanes are in the order of vf32_load_even_odd_mixed.
KILN_INLINE void store_sums(vf32_row* c, tile_dims dims, const bool mixed, const tile_job* job,
                            float* output, size_t offset) {
  KILN_UNROLLED
  for (size_t y = 0; y < dims.rows; y++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      KILN_UNROLLED
      for (size_t a = 0; a < dims.accumulators; a++) {
        if (a > 0) c[y][v] = vf32_add(c[y][v], c[sum_row(dims, y, a)][v]);
      }
      if (mixed) c[y][v] = vf32_unmix(c[y][v]);
    }
  }
  vf32_finish_tile(c, dims.rows, dims.vectors,
                   (vf32_epilogue){.output = output,
                                   .stride = job->output_row_stride,
                                   .clamp = &job->clamp,
                                   .skip_max = job->skip_max},
                   offset);
}

// The mask of a load from a row that holds 1 inside the input and 0 outside.
KILN_INLINE vmask mask_of(vf32 inside) { return vf32_less(vf32_zero(), inside); }
