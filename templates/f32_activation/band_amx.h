// The two products of band.h on AMX, by kiln/simd/amx/split.h.
#ifdef KILN_SIMD_AMX_H
#include <kiln/simd/amx/split.h>

// The values are multiplied by columns, which tiles need as rows.
KILN_NOINLINE void find_columns(const void* source, amx_band* band) {
  const amx_matrix a = *(const amx_matrix*)source;
  for (size_t row = 0; row < band->count; row += VF32_LANES) {
    for (size_t step = 0; step < band->steps; step += VF32_LANES) {
      vf32 square[VF32_LANES];
      load_square(square, a.first + (band->first_step + step) * a.stride + band->first_row + row,
                  a.stride, kiln_smaller(band->steps - step, VF32_LANES),
                  kiln_smaller(band->count - row, VF32_LANES));
      store_square(&band->copy[row][step], AMX_SPLIT_STEPS, square);
    }
  }
  for (size_t i = 0; i < band->count; i++) band->rows[i] = band->copy[i];
}

KILN_NOINLINE void multiply_band_on_tiles(const band_product* p, const band_dims dims) {
  static const kiln_clamp no_clamp = {-INFINITY, INFINITY};
  const size_t columns = dims.vectors * VF32_LANES;
  for (size_t j = 0; p->decay != NULL && j < columns; j += VF32_LANES) {
    const vf32 decay = vf32_load(p->decay + j);
    for (size_t at = j; at < p->rows * dims.width; at += dims.width) {
      vf32_store(p->c + at, vf32_mul(vf32_load(p->c + at), decay));
    }
  }
  const bool by_rows = p->across == 1;
  amx_config callers;
  amx_borrow(&callers, AMX_ROW_BYTES);
  amx_multiply_split_blocks(
      (amx_split_block){.parts = AMX_MOST_PARTS,
                        .rows = p->rows,
                        .steps = p->depth,
                        .columns = columns,
                        .find_rows = by_rows ? amx_find_matrix_rows : find_columns,
                        .source = &(amx_matrix){p->a, by_rows ? p->down : p->across},
                        .b = p->b,
                        .b_stride = dims.width,
                        .end.to = {p->c, p->decay != NULL ? p->c : NULL, dims.width, &no_clamp}});
  amx_give_back(&callers);
}

#endif
