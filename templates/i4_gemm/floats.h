// One block of a tile whose `a` is floats.
#ifndef KILN_I4_GEMM_FLOATS_H
#define KILN_I4_GEMM_FLOATS_H

// Copies steps `first` to k of some rows, and fills them up to whole lanes with zeros.
KILN_NOINLINE void pad_rows(float (*copies)[MOST_BLOCK], const kiln_i4_gemm_kernel_args* args,
                            size_t row, size_t rows, size_t first) {
  const size_t steps = args->k - first;
  for (size_t i = 0; i < rows; i++) {
    memset(copies[i] + steps - steps % LANE_STEPS, 0, LANE_STEPS * sizeof(float));
    memcpy(copies[i], (const float*)args->a + (row + i) * args->a_stride + first,
           steps * sizeof(float));
  }
}

// What comes off each column's nibbles, once they are floats.
KILN_INLINE void load_offsets(tile_dims dims, block_terms terms, vf32* offsets) {
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 zero = terms.zero_points != NULL
                          ? vi32_to_f32(vi32_load_u8(terms.zero_points + v * VF32_LANES))
                          : vf32_splat(USUAL_ZERO_POINT);
    offsets[v] = vf32_add(zero, vf32_splat(VI4_OFFSET));
  }
}

// Vector `v` of one step of a lane, less its zero points.
KILN_INLINE vf32 load_weights(tile_dims dims, const char* b, const vf32* offsets, size_t step,
                              size_t v) {
  if (dims.unpacked) return vf32_load((const float*)b + (step * dims.vectors + v) * VF32_LANES);
  return vf32_sub(vi4_load_offset_f32(b + v * VI8_BYTES, step % 4, step / 4), offsets[v]);
}

KILN_INLINE void unpack_floats(tile_dims dims, const char* nibbles, const vf32* offsets,
                               float* to) {
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    KILN_UNROLLED
    for (size_t step = 0; step < LANE_STEPS; step++) {
      vf32_store(to + (step * dims.vectors + v) * VF32_LANES,
                 load_weights(dims, nibbles, offsets, step, v));
    }
  }
}

KILN_INLINE void add_block_of_floats(tile_dims dims, const char* const* a, size_t at, size_t end,
                                     const char* b, block_terms terms, float* totals) {
  vf32 offsets[MOST_VECTORS];
  load_offsets(dims, terms, offsets);
  vf32_row c[MOST_ROWS];
  vf32_start_tile(c, dims.rows, dims.vectors, NULL, false, vtail_first(VF32_LANES));
  const size_t steps = dims.unpacked ? 2 : LANE_STEPS;
  KILN_ROLLED
  do {
    fetch_ahead(dims, b);
    KILN_UNROLLED
    for (size_t step = 0; step < steps; step++) {
      if (step == 0 || !dims.unpacked) KILN_OPAQUE(at);
      if (dims.rows > 2 && !dims.unpacked) KILN_OPAQUE(b);
      vf32 weights[MOST_VECTORS];
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++)
        weights[v] = load_weights(dims, b, offsets, step, v);
      KILN_UNROLLED
      for (size_t i = 0; i < dims.rows; i++) {
        const vf32 va = vf32_splat(((const float*)a[i])[at + step]);
        KILN_UNROLLED
        for (size_t v = 0; v < dims.vectors; v++)
          c[i][v] = vf32_accumulate(va, weights[v], c[i][v]);
#ifdef KILN_SIMD_NEONFMA_H  // or clang puts them off, and spills
        KILN_UNROLLED
        for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vf32_compute_now(c[i][v]);
#endif
      }
    }
    b += lane_bytes(dims) * steps / LANE_STEPS;
  } while ((at += steps) < end);
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 scale = vf32_load(terms.scales + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++)
      add_to_total(totals, i * dims.vectors + v, c[i][v], scale);
  }
}

#endif  // KILN_I4_GEMM_FLOATS_H
