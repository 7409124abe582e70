// The two ends of a tile: what comes before its main loop, and after.

// ---- Before

// Points a[0], a[1]... at rows from `first` on. Returns the row after them.
KILN_INLINE const float* point_at_rows(const float** a, const size_t rows, const float* first,
                                       size_t stride) {
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++, first = kiln_opaque_offset(first, stride)) a[i] = first;
  return first;
}

// For a bias of columns: points the pass at a copy of its own part, padded to whole vectors.
KILN_INLINE void pad_bias(gemm_pass* pass, vf32* copy) {
  const float** bias = pass->early_bias ? &pass->early_bias : &pass->late_bias;
  if (*bias == NULL) return;
  for (size_t v = 0, j = 0; j < pass->columns; v++, j += VF32_LANES) {
    const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
    copy[v] = vf32_load_part(*bias + pass->column + j, count < VF32_LANES, vtail_first(count));
  }
  *bias = (const float*)copy;
}

// ---- After

KILN_INLINE void add_column_bias(vf32_row* c, tile_dims dims, const float* bias) {
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 part = vf32_load(bias + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) c[i][v] = vf32_add(c[i][v], part);
  }
}

// The slow way to finish a tile, for every size and any number of columns: a vector at a time.
KILN_NOINLINE void finish_from_memory(vf32_row* sums, size_t rows, const gemm_pass* pass,
                                      size_t offset) {
  vf32_epilogue to = pass->to;
  const kiln_clamp clamp = *to.clamp;  // a copy, which the stores cannot change
  to.clamp = &clamp, to.skip_min = to.skip_max = false;
  for (size_t v = 0, j = 0; j < pass->columns; v++, j += VF32_LANES) {
    const size_t count = kiln_smaller(pass->columns - j, VF32_LANES);
    to.partial = count < VF32_LANES, to.tail = vtail_first(count);
    for (size_t i = 0; i < rows; i++) vf32_finish(sums[i][v], to, offset + i * to.stride + j);
  }
}

// vf32_finish_tile, for the last vector of a halved tile.
KILN_INLINE void finish_halves(vf32_row* c, tile_dims dims, vf32_epilogue to, size_t offset) {
  const size_t v = dims.vectors - 1;
  const vf32 low = vf32_splat(to.clamp->min), high = vf32_splat(to.clamp->max);
  if (!KILN_LIKELY(to.residual == NULL)) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      c[i][v] = vf32_add(c[i][v], vf32_load_tail(to.residual + offset + i * to.stride, to.tail));
    }
  }
  float* output = to.output + offset;
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, output = kiln_opaque_offset(output, to.stride)) {
    half_store_tail(output, vf32_clamp(c[i][v], low, high), to.tail);
  }
}

// Adds the residual to the tile at `row`, clamps it and stores it.
KILN_INLINE void store_tile(vf32_row* c, tile_dims dims, const gemm_pass* pass, size_t row) {
  const size_t offset = row * pass->to.stride + pass->column;
  const size_t last_columns = pass->columns - (dims.vectors - 1) * VF32_LANES;
  // Tiles that are both narrow and short are rare, and not worth the code of their own stores.
  const bool common = dims.vectors == dims.most_vectors || dims.rows + 1 >= dims.most_rows;
  if (KILN_LIKELY(common && (dims.masked || last_columns == VF32_LANES))) {
    vf32_epilogue to = pass->to;
    to.partial = dims.masked && !dims.halved, to.tail = vtail_first(last_columns);
    vf32_finish_tile(c, dims.rows, dims.vectors - dims.halved, to, offset);
    if (dims.halved) finish_halves(c, dims, to, offset + (dims.vectors - 1) * VF32_LANES);
    return;
  }
  vf32_row sums[MOST_ROWS];  // a copy: given the address of c, the compiler would keep c in memory
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) sums[i][v] = c[i][v];
  }
  finish_from_memory(sums, dims.rows, pass, offset);
}
