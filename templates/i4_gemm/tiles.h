// A tile of a few rows of one panel. Its sums stay in registers for one block of k, and are then
// scaled and added to its totals, which are in memory.
#ifndef KILN_I4_GEMM_TILES_H
#define KILN_I4_GEMM_TILES_H

// Some blocks of a panel: steps `first` to `end` of k.
typedef struct {
  size_t first, end;
  const char* record;  // of the first
  // The rest is for tiles that read unpacked weights. Those share the fetching of the next run.
  const char* unpacked;
  uintptr_t ahead;
  size_t ahead_bytes;  // for each tile and block
} block_run;

// Adds the products of those blocks and the rows from `row` down to totals[rows][the panel's
// width].
typedef void tile_product(const kiln_i4_gemm_kernel_args* args, block_run* run, size_t row,
                          float* totals);

KILN_INLINE size_t blocks_of(const kiln_i4_gemm_kernel_args* args) {
  return ((args->k - 1) >> __builtin_ctz((unsigned)args->block)) + 1;
}

KILN_INLINE void multiply_tile(const kiln_i4_gemm_kernel_args* args, block_run* run, size_t row,
                               float* totals, const tile_dims dims) {
  const size_t blocks = blocks_of(args), row_bytes = args->a_stride * kiln_type_bytes(dims.type);
  const char* a[MOST_ROWS];
  a[0] = (const char*)args->a + row * row_bytes;
  KILN_UNROLLED
  for (size_t i = 1; i < dims.rows; i++) a[i] = kiln_opaque_offset(a[i - 1], row_bytes);

  float copies[MOST_ROWS][MOST_BLOCK];
  size_t index = row * blocks + (run->first >> __builtin_ctz((unsigned)args->block));
  const char* record = run->record;
  for (size_t first = run->first; first < run->end;
       first += args->block, record += args->record_bytes) {
    KILN_OPAQUE(totals);  // or the compiler would try to keep them in registers too
    const size_t steps = kiln_smaller(args->k - first, args->block);
    const block_terms terms = terms_of(args, dims, record);
    const char* weights = dims.unpacked
                              ? run->unpacked + (first - run->first) / LANE_STEPS * lane_bytes(dims)
                              : record;
    fetch_ahead(dims, (const char*)terms.scales);
    if (dims.unpacked) {
      for (size_t i = 0; i < run->ahead_bytes; i += 64) kiln_prefetch_far(run->ahead + i);
      run->ahead += run->ahead_bytes;
    }
    if (dims.type == KILN_I8) {
      integer_sums c;
      multiply_block(c, dims, a, first, first + steps, weights);
      take_off_zero_points(c, dims, terms.zero_points, args->a_sums + index, blocks);
      add_sums(totals, c, dims, terms.scales, args->a_scales + index++, blocks);
      continue;
    }
    size_t at = first;
    if (!KILN_LIKELY(steps % LANE_STEPS == 0)) {
      pad_rows(copies, args, row, dims.rows, first);
      KILN_UNROLLED
      for (size_t i = 0; i < dims.rows; i++) a[i] = (const char*)copies[i];
      at = 0;
    }
    add_block_of_floats(dims, a, at, at + steps, weights, terms, totals);
  }
}

// Stores the totals of a tile, and sets them to zero for the next.
KILN_NOINLINE void finish_tile(const kiln_i4_gemm_kernel_args* args, float* totals, size_t width,
                               size_t row, size_t rows, size_t column) {
  const kiln_clamp clamp = args->clamp;  // a copy, which the stores cannot change
  vf32_epilogue to = {args->output, args->residual, args->output_stride, &clamp};
  const size_t columns = kiln_smaller(args->n - column, width);
  for (size_t j = 0; j < columns; j += VF32_LANES) {
    const size_t count = kiln_smaller(columns - j, VF32_LANES);
    const vf32 bias = vf32_load(args->bias + column + j);
    to.partial = count < VF32_LANES, to.tail = vtail_first(count);
    for (size_t i = 0; i < rows; i++) {
      float* total = totals + i * width + j;
      vf32_finish(vf32_add(vf32_load(total), bias), to, (row + i) * to.stride + column + j);
      vf32_store(total, vf32_zero());
    }
  }
}

#endif  // KILN_I4_GEMM_TILES_H
