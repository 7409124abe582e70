// With 128-bit vectors, widening takes the pipes that multiply. Most such ISAs also need a dozen
// instructions for a vector of f16. So with many rows, a block of a panel is widened into a buffer,
// once for a whole band of tiles. Those make the same sums in the same order as tiles that widen
// for themselves.
#ifndef KILN_F16_GEMM_BANDS_H
#define KILN_F16_GEMM_BANDS_H

#if VF32_LANES == 4 && !defined(vf32_mmla_bf16)
enum { LEAST_BAND_TILES = 2, MOST_BAND_TILES = 8 };

// Steps `first` to `end` of one piece of k.
typedef struct {
  size_t tap, first, end;
  const float* weights;
} widened_block;

typedef void block_sum(gemm_pass* pass, const widened_block* block, size_t row, tile_sums sums);

KILN_INLINE void sum_widened(gemm_pass* pass, const widened_block* block, size_t row,
                             tile_sums sums, const tile_dims dims) {
  const kiln_f16_gemm_kernel_args* args = pass->args;
  uintptr_t ahead = pass->ahead;
  cursor from = {.at = block->first, .b = (const uint16_t*)block->weights};
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) from.a[i] = args->a[block->tap * args->a_stride + row + i];
  tile_sums c;
  vf32_start_tile(c, dims.rows, dims.vectors, NULL, false, vtail_first(VF32_LANES));
  multiply_until(c, dims, &from, block->end, &ahead, pass->ahead_step);
  put_aside(c, dims, sums, block->tap == 0 && block->first == 0);
  pass->ahead = ahead;
}

KILN_INLINE void widen_until(cursor* from, size_t end, const tile_dims dims, float* to) {
  while (from->at != end) {
    const size_t steps = kiln_smaller(end - from->at, 2);
    KILN_UNROLLED
    for (size_t i = 0; i < 2 * dims.vectors; i++, to += VF32_LANES) {
      const bool second = i >= dims.vectors;
      if (second < steps) vf32_store(to, load_widened(from, dims, i % dims.vectors, second));
    }
    move_on(from, dims, steps);
  }
}

// Makes as many of a pass's first rows as fill whole tiles, and returns their number. That is 0 if
// they are too few to pay for the buffer.
KILN_INLINE size_t run_bands(gemm_pass* pass, const tile_dims dims, block_sum* sum) {
  const kiln_f16_gemm_kernel_args* args = pass->args;
  const size_t tiles = args->m / dims.rows;
  if (tiles < LEAST_BAND_TILES) return 0;
  const size_t bands = (tiles + MOST_BAND_TILES - 1) / MOST_BAND_TILES;
  const size_t band_rows = (tiles + bands - 1) / bands * dims.rows, m = tiles * dims.rows;
  _Alignas(vf32) float weights[BLOCK_STEPS * MOST_VECTORS * VF32_LANES];
  vf32_row sums[MOST_BAND_TILES * MOST_ROWS];
  for (size_t row = 0; row < m; row += band_rows) {
    const size_t rows = kiln_smaller(m - row, band_rows);
    cursor from = {.b = pass->b};
    for (size_t tap = 0; tap < args->taps; tap++) {
      for (from.at = 0; from.at != args->k;) {
        const widened_block block = {tap, from.at, kiln_smaller(args->k, from.at + BLOCK_STEPS),
                                     weights};
        widen_until(&from, block.end, dims, weights);
        for (size_t i = 0; i < rows; i += dims.rows) sum(pass, &block, row + i, sums + i);
      }
    }
    finish_rows(pass, sums, row, rows);
  }
  return m;
}
#endif

#endif  // KILN_F16_GEMM_BANDS_H
