// What only the product for NCHW needs.

// Nothing is packed, so the last panels can share the columns out evenly, as tiles do rows: with at
// most 4 vectors in a panel, 9 are 3 + 3 + 3 and not 4 + 4 + 1.
KILN_INLINE size_t even_width(size_t columns, const size_t most_vectors) {
  const size_t wide = most_vectors * VF32_LANES, narrow = wide - VF32_LANES;
  if (most_vectors < 4) return wide;
  return (columns + narrow - 1) / narrow == (columns + wide - 1) / wide ? narrow : wide;
}

// Gathers `columns` floats of each row of b into a panel with rows of `width`.
KILN_INLINE void copy_panel(float* panel, const size_t width, const float* b, size_t stride,
                            size_t rows, size_t columns) {
  if (columns == width) {
    for (size_t i = 0; i < rows; i++) {
      KILN_UNROLLED
      for (size_t j = 0; j < width; j += VF32_LANES) {
        vf32_store(panel + i * width + j, vf32_load(b + i * stride + j));
      }
    }
    return;
  }
  for (size_t j = 0; j < columns; j += VF32_LANES) {
    const vtail tail = vtail_first(kiln_smaller(columns - j, VF32_LANES));
    for (size_t i = 0; i < rows; i++) {
      vf32_store(panel + i * width + j, vf32_load_tail(b + i * stride + j, tail));
    }
  }
}

// A row of the next pass's b at a time. If it starts inside a line, that line has just been copied.
KILN_INLINE prefetcher fetch_next_source(const gemm_pass* pass, const float* b, size_t stride) {
  const size_t end = pass->first + pass->steps;
  const size_t next = pass->column + (end < pass->whole.k ? end * stride : pass->columns);
  return (prefetcher){(uintptr_t)(b + next) + 63, stride * sizeof(float)};
}

KILN_INLINE void start_planar_tile(vf32_row* c, tile_dims dims, const gemm_pass* pass, size_t row) {
  // The hardware cannot follow a stream of output for each row. Where a tile is a line or so wide,
  // it has too little work to hide the wait for its own, and fetches that of two panels on.
  const size_t bytes = dims.most_vectors * sizeof(vf32), skip = bytes < 128 ? 2 * bytes : 0;
  const float* output = pass->to.output + row * pass->to.stride + pass->column;
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, output = kiln_opaque_offset(output, pass->to.stride)) {
    const vf32 bias = pass->early_bias ? vf32_splat(pass->early_bias[row + i]) : vf32_zero();
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[i][v] = bias;
      if (v * sizeof(vf32) % 64 == 0) kiln_prefetch((uintptr_t)output + skip + v * sizeof(vf32));
    }
  }
}

KILN_INLINE void add_row_bias(vf32_row* c, tile_dims dims, const float* bias) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vf32_add(c[i][v], vf32_splat(bias[i]));
  }
}
