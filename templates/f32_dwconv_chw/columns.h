// The main loop of the methods that take the window a column at a time: reload and pairs.

// Every float from p on, or with a step of 2 every other, in the order that vf32_unmix undoes.
KILN_INLINE vf32 load_every(const size_t step, const float* p) {
  if (step == 1) return vf32_load(p);
  vf32 even, odd;
  vf32_load_even_odd_mixed(p, &even, &odd);
  return even;
}

// Column kx of the window's weights, each in all lanes of a vector.
KILN_INLINE void splat_column(vf32* w, tile_dims dims, const float* weights, size_t kx) {
  const float* column = kiln_opaque_offset(weights, kx);
  KILN_UNROLLED
  for (size_t ky = 0; ky < dims.window; ky++) w[ky] = vf32_splat(column[ky * dims.window]);
}

// Adds one column of the window, with the weights w, to every sum of a tile. Each input row is
// loaded once and goes to all the output rows whose windows hold it.
KILN_INLINE void add_column(vf32_row* c, tile_dims dims, const vf32* w, kiln_walk rows,
                            const size_t step, const vmask* masks) {
  vmask mask[4];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) mask[v] = masks[v];
  KILN_UNROLLED
  for (size_t j = 0; j < rows.span; j++) {
    const float* row = kiln_walk_to(&rows, j);
    if (!kiln_walk_has(&rows, j)) continue;
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      const vf32 input = vf32_keep(load_every(step, row + v * step * VF32_LANES), mask[v]);
      KILN_UNROLLED
      for (size_t ky = dims.window; ky-- > 0;) {
        const size_t y = kiln_walk_output(j, ky, dims.stride), i = sum_row(dims, y, ky);
        if (y >= dims.rows) continue;
        c[i][v] = vf32_fma(input, w[ky], c[i][v]);
        if (ky == dims.window - 1) c[i][v] = vf32_compute_now(c[i][v]);
      }
    }
  }
}
