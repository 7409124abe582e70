// The whole algorithm. The template gives it only the width of a tile.

enum { TILE_ROWS = 4, MOST_VECTORS = 8 };

// `rows` x `vectors` of the output. A partial tile is one vector wide.
KILN_INLINE void multiply_tile(const kiln_f32_igemm_chw_kernel_args* args, size_t row,
                               size_t column, const size_t rows, const size_t vectors,
                               const bool partial, vtail tail) {
  vf32 c[TILE_ROWS][MOST_VECTORS];
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < vectors; v++) c[i][v] = vf32_splat(args->bias ? args->bias[row + i] : 0);
  }
  const float* a = args->a + row * args->a_stride;
  KILN_ROLLED
  for (size_t k = 0; k < args->k; k++) {
    const float* b = args->b + column + args->offsets[k];
    KILN_OPAQUE(b);
    // A low tile goes column by column, so that its vectors of b pass through one register.
    const bool is_low = rows < TILE_ROWS;
    vf32 va[TILE_ROWS], vb[MOST_VECTORS];
    KILN_UNROLLED
    for (size_t n = 0; n < rows * vectors; n++) {
      const size_t i = is_low ? n % rows : n / vectors, v = is_low ? n / rows : n % vectors;
      if (i == 0) vb[v] = vf32_load_part(b + v * VF32_LANES, partial, tail);
      if (v == 0) va[i] = vf32_splat(a[i * args->a_stride + k]);
      c[i][v] = vf32_accumulate(va[i], vb[v], c[i][v]);
    }
  }
  const vf32 low = vf32_splat(args->clamp.min), high = vf32_splat(args->clamp.max);
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++) {
    const size_t at = (row + i) * args->output_stride + column;
    if (args->residual) {
      KILN_UNROLLED
      for (size_t v = 0; v < vectors; v++) {
        const float* residual = args->residual + at + v * VF32_LANES;
        c[i][v] = vf32_add(c[i][v], vf32_load_part(residual, partial, tail));
      }
    }
    KILN_UNROLLED
    for (size_t v = 0; v < vectors; v++) {
      vf32_store_part(args->output + at + v * VF32_LANES, vf32_clamp(c[i][v], low, high), partial,
                      tail);
    }
  }
}

// Tiles of one or two rows are twice as wide, or their few sums would wait for each other.
KILN_INLINE void multiply_rows(const kiln_f32_igemm_chw_kernel_args* args, size_t row, size_t end,
                               const size_t rows, const size_t vectors) {
  const size_t width = vectors * VF32_LANES;
  const vtail all = vtail_first(VF32_LANES);
  size_t column = 0;
  for (; rows <= 2 && end - column >= 2 * width; column += 2 * width) {
    multiply_tile(args, row, column, rows, 2 * vectors, false, all);
  }
  for (; column < end; column += width) multiply_tile(args, row, column, rows, vectors, false, all);
}

KILN_INLINE void multiply_all(const kiln_f32_igemm_chw_kernel_args* args, const size_t vectors) {
  const size_t tiled = args->n - args->n % (vectors * VF32_LANES);
  size_t row = 0;
  for (; args->m - row >= TILE_ROWS; row += TILE_ROWS) {
    multiply_rows(args, row, tiled, TILE_ROWS, vectors);
  }
  if (args->m - row == 3) multiply_rows(args, row, tiled, 3, vectors);
  if (args->m - row == 2) multiply_rows(args, row, tiled, 2, vectors);
  if (args->m - row == 1) multiply_rows(args, row, tiled, 1, vectors);

  // A caller that minds its speed leaves room for whole tiles.
  for (size_t column = tiled; column < args->n; column += VF32_LANES) {
    const vtail tail = vtail_first(kiln_smaller(args->n - column, VF32_LANES));
    for (row = 0; row < args->m; row++) multiply_tile(args, row, column, 1, 1, true, tail);
  }
}
