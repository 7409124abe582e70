// The output is cut into panels of columns, and those into tiles of a few rows.
//
// Unpacking takes the pipes that multiply. So with many rows, a run of blocks is unpacked into a
// buffer, once for a whole band of tiles. The last few rows go to tiles that unpack for themselves.
// Both make the same sums in the same order, and so give the same bits.
#ifndef KILN_I4_GEMM_PANELS_H
#define KILN_I4_GEMM_PANELS_H

enum {
  MOST_BAND_TILES = 8,
  UNPACKED_BYTES = 16 << 10,  // they should stay in the first-level cache
};

// The tiles that a kernel has.
typedef struct {
  tile_dims dims, band_dims;
  tile_product* packed[MOST_ROWS + 1];  // by their rows
  tile_product* unpacked;               // optional
} tile_sizes;

// Whole blocks, and so 0 if it cannot hold one.
KILN_INLINE size_t steps_in_buffer(const kiln_i4_gemm_kernel_args* args, tile_dims dims) {
  return UNPACKED_BYTES / lane_bytes(dims) * LANE_STEPS & ~(args->block - 1);
}

// As many as the rows fill, unless they are too few to pay for the buffer. Bytes are the cheaper to
// unpack, and so need more.
KILN_INLINE size_t tiles_in_bands(const kiln_i4_gemm_kernel_args* args, tile_dims dims) {
  const size_t tiles = args->m / dims.rows, least = dims.type == KILN_I8 ? 4 : 2;
  return tiles >= least && steps_in_buffer(args, dims) != 0 ? tiles : 0;
}

// Returns the record that follows.
KILN_INLINE const char* unpack_run(const kiln_i4_gemm_kernel_args* args, const block_run* run,
                                   const tile_dims dims, char* to) {
  const tile_dims packed = {dims.type, dims.rows, dims.vectors};
  const char* record = run->record;
  for (size_t first = run->first; first < run->end;
       first += args->block, record += args->record_bytes) {
    const block_terms terms = terms_of(args, dims, record);
    vf32 offsets[MOST_VECTORS];
    load_offsets(dims, terms, offsets);
    KILN_ROLLED
    for (const char* nibbles = record; nibbles != (const char*)terms.scales;
         nibbles += lane_bytes(packed), to += lane_bytes(dims)) {
      if (dims.type == KILN_I8) {
        unpack_bytes(packed, nibbles, to);
      } else {
        unpack_floats(packed, nibbles, offsets, (float*)to);
      }
    }
  }
  return record;
}

// Adds the products of a panel and the rows of a band to their totals.
KILN_INLINE void multiply_band(const kiln_i4_gemm_kernel_args* args, const char* panel, size_t row,
                               size_t tiles, float* totals, const tile_sizes* sizes) {
  const tile_dims dims = sizes->band_dims;
  _Alignas(VI8_BYTES) char unpacked[UNPACKED_BYTES];
  block_run run = {
      .record = panel, .unpacked = unpacked, .ahead_bytes = args->record_bytes / tiles};
  for (; run.first < args->k; run.first = run.end) {
    run.end = kiln_smaller(run.first + steps_in_buffer(args, dims), args->k);
    const char* next = unpack_run(args, &run, dims, unpacked);
    run.ahead = (uintptr_t)next;
    for (size_t i = 0; i < tiles * dims.rows; i += dims.rows) {
      sizes->unpacked(args, &run, row + i, totals + i * dims.vectors * VF32_LANES);
    }
    run.record = next;
  }
}

// Rows are shared out evenly, because a short tile or band unpacks as many nibbles as a tall one:
// with at most 6 rows in a tile, 13 rows are 5 + 4 + 4.
typedef struct {
  size_t parts, least, larger;  // the first `larger` parts have one more
} even_shares;

KILN_INLINE even_shares share_evenly(size_t count, size_t most) {
  const size_t parts = (count + most - 1) / most;
  return parts == 0 ? (even_shares){0} : (even_shares){parts, count / parts, count % parts};
}

KILN_INLINE void run_panels(const kiln_i4_gemm_kernel_args* args, const tile_sizes* sizes) {
  const size_t width = sizes->dims.vectors * VF32_LANES, tall = sizes->band_dims.rows;
  const size_t banded = sizes->unpacked != NULL ? tiles_in_bands(args, sizes->band_dims) : 0;
  const even_shares bands = share_evenly(banded, MOST_BAND_TILES);
  const even_shares tiles = share_evenly(args->m - banded * tall, sizes->dims.rows);
  enum { MOST_BAND_ROWS = MOST_BAND_TILES * MOST_ROWS };
  _Alignas(VI8_BYTES) float totals[MOST_BAND_ROWS * MOST_VECTORS * VF32_LANES];
  memset(totals, 0, kiln_smaller(args->m, MOST_BAND_ROWS) * width * sizeof *totals);
  block_run panel = {0, args->k, args->packed};
  for (size_t column = 0; column < args->n; column += width) {
    size_t row = 0;
    for (size_t band = 0; band < bands.parts; band++) {
      const size_t count = bands.least + (band < bands.larger);
      multiply_band(args, panel.record, row, count, totals, sizes);
      finish_tile(args, totals, width, row, count * tall, column);
      row += count * tall;
    }
    for (size_t tile = 0; tile < tiles.parts; tile++) {
      const size_t rows = tiles.least + (tile < tiles.larger);
      sizes->packed[rows](args, &panel, row, totals);
      finish_tile(args, totals, width, row, rows, column);
      row += rows;
    }
    panel.record += blocks_of(args) * args->record_bytes;
  }
}

#endif  // KILN_I4_GEMM_PANELS_H
