// Products of float32 on tiles, which multiply only bf16. Each float is split into parts, of which
// each is what the earlier ones left over, rounded to bf16:
//
//     x = x0 + x1 + x2        exactly; x1 is about 2^-8 of x, and x2 about 2^-16
//
//             b0  b1  b2
//        a0    3   3   6      Six products carry all that float32 keeps. Two parts and three
//        a1    3   6          products keep about 16 bits.
//        a2    6
//
// That holds only for ordinary numbers: zero, and magnitudes from 2^-50 to 2^50. The parts of
// others, or their products, could be flushed or overflow, and those of infinity are NaN. So a sum
// whose row of a or column of b has such a number comes from multiply-adds instead. That depends on
// no other row or column, and so neither the batch nor the threads change a bit.
#ifndef KILN_SIMD_AMX_SPLIT_H
#define KILN_SIMD_AMX_SPLIT_H

#include <kiln/simd/amx/square.h>

enum {
  AMX_SPLIT_STEPS = 64,  // of k in a block, whose parts then stay in the first-level cache
  AMX_MOST_PARTS = 3,
  AMX_TILE_STEPS = 2 * AMX_ROWS,  // a word holds steps i and i + 16 of these
  AMX_PANEL_VECTORS = AMX_PANEL / VF32_LANES,
};

// The floats of a band of a, where they lie or else in `copy`.
typedef struct {
  size_t first_row, count, first_step, steps;
  const float* rows[AMX_BAND];
  _Alignas(AMX_ROW_BYTES) float copy[AMX_BAND][AMX_SPLIT_STEPS];
} amx_band;

// Some rows of a, times one block of a panel of b.
typedef struct {
  size_t parts;  // 3 or 2
  size_t first_row, rows, first_step, steps, columns;
  void (*find_rows)(const void* source, amx_band* band);  // sets band->rows
  const void* source;
  const float* b;
  size_t b_stride;
  amx_ending end;
} amx_split_block;

// ---- Splitting

typedef uint32_t amx_words __attribute__((vector_size(AMX_ROW_BYTES)));
typedef union {
  amx_words words;
  vf32 floats;
  vi8 bytes;
} amx_bits;

// The extremes of the exponents that each lane has seen, in its highest byte.
typedef struct {
  amx_bits least, most;
} amx_exponents;

KILN_INLINE amx_exponents amx_no_exponents(void) {
  return (amx_exponents){{.bytes = vi8_splat(UINT8_MAX)}, {.bytes = vi8_splat(0)}};
}

// Doubling drops the sign, and taking 1 off makes zero the largest of all.
KILN_INLINE void amx_watch(amx_exponents* seen, vf32 x) {
  const amx_bits doubled = {(amx_bits){.floats = x}.words << 1}, less = {doubled.words - 1};
  seen->least.bytes = vi8_min_u8(seen->least.bytes, less.bytes);
  seen->most.bytes = vi8_max_u8(seen->most.bytes, doubled.bytes);
}

// Not 0 in the lanes that saw a number which is not ordinary.
KILN_INLINE amx_bits amx_spoilt_lanes(amx_exponents seen) {
  return (amx_bits){(amx_words)(seen.least.words < (127u - 50) << 24) |
                    (amx_words)(seen.most.words >= (127u + 50) << 24)};
}

KILN_INLINE bool amx_any(amx_bits lanes) { return !vi8_same(lanes.bytes, vi8_splat(0)); }

// Takes the next part off x.
KILN_INLINE amx_words amx_take_part(vf32* x, const size_t part) {
  amx_bits taken = {.floats = *x};
  if (part + 1 < AMX_MOST_PARTS) taken.words = (taken.words + 0x8000) & 0xFFFF0000;
  *x = vf32_sub(*x, taken.floats);
  return taken.words;
}

// Stores a word for each lane of two vectors, with the parts `part_bytes` apart.
KILN_INLINE void amx_split_pair(const size_t parts, vf32 first, vf32 second, amx_exponents* seen,
                                char* to, size_t part_bytes) {
  amx_watch(seen, first);
  amx_watch(seen, second);
  KILN_UNROLLED
  for (size_t part = 0; part < parts; part++) {
    const amx_bits pair = {amx_take_part(&first, part) >> 16 | amx_take_part(&second, part)};
    vi8_store(to + part * part_bytes, pair.bytes);
  }
}

// The lanes of a vector that starts at `at`, of `count` floats in all.
KILN_INLINE vf32 amx_load_within(const float* floats, size_t at, size_t count) {
  if (at >= count) return vf32_zero();
  return vf32_load_tail(floats + at, vtail_first(kiln_smaller(count - at, VF32_LANES)));
}

typedef struct {
  _Alignas(AMX_ROW_BYTES) char b[AMX_MOST_PARTS][AMX_SPLIT_STEPS / 2 * AMX_PANEL_BYTES];
  char a[AMX_MOST_PARTS][AMX_BAND * 2 * AMX_SPLIT_STEPS];
  amx_bits spoilt_columns[AMX_PANEL_VECTORS];
} amx_parts;

// Returns whether any column is spoilt.
KILN_INLINE bool amx_split_b(const size_t parts, const amx_split_block* block, amx_parts* into) {
  const size_t steps = block->steps, stride = block->b_stride, columns = block->columns;
  const float* b = block->b;
  bool any = false;
  for (size_t j = 0; j < AMX_PANEL; j += VF32_LANES) {
    amx_exponents seen = amx_no_exponents();
    char* to = into->b[0] + 4 * j;
    for (size_t first = 0; first < steps && j < columns; first += AMX_TILE_STEPS) {
      for (size_t i = first; i < first + AMX_ROWS; i++, to += AMX_PANEL_BYTES) {
        const size_t later = i + AMX_ROWS;
        amx_split_pair(
            parts, i < steps ? amx_load_within(b + i * stride, j, columns) : vf32_zero(),
            later < steps ? amx_load_within(b + later * stride, j, columns) : vf32_zero(), &seen,
            to, sizeof into->b[0]);
      }
    }
    any |= amx_any(into->spoilt_columns[j / VF32_LANES] = amx_spoilt_lanes(seen));
  }
  return any;
}

// Returns a bit for each row that is spoilt.
KILN_INLINE uint32_t amx_split_a(const size_t parts, const amx_band* band, amx_parts* into) {
  const size_t steps = band->steps;
  uint32_t spoilt = 0;
  for (size_t i = 0; i < band->count; i++) {
    const float* row = band->rows[i];
    amx_exponents seen = amx_no_exponents();
    KILN_UNROLLED
    for (size_t at = 0; at < AMX_SPLIT_STEPS; at += AMX_TILE_STEPS) {
      if (at >= steps) continue;
      amx_split_pair(parts, amx_load_within(row, at, steps),
                     amx_load_within(row, at + VF32_LANES, steps), &seen,
                     into->a[0] + 2 * (i * AMX_SPLIT_STEPS + at), sizeof into->a[0]);
    }
    spoilt |= (uint32_t)amx_any(amx_spoilt_lanes(seen)) << i;
  }
  return spoilt;
}

// ---- Multiplying

// Each product keeps one operand of the one before in its tiles.
KILN_INLINE void amx_multiply_parts(const size_t parts, const amx_parts* from, const amx_band* band,
                                    size_t columns, amx_sums* sums) {
  static const uint8_t order[][2] = {{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 0}};
  for (size_t j = 0; j < columns; j += AMX_SQUARE) {
    const amx_square square = amx_square_for(band->count, columns - j);
    amx_zero_sums();
    for (size_t at = 0; at < band->steps; at += AMX_TILE_STEPS) {
      size_t held_a = parts, held_b = parts;
      KILN_UNROLLED
      for (size_t i = 0; i < sizeof order / sizeof *order; i++) {
        const size_t a = order[i][0], b = order[i][1];
        if (a + b >= parts) continue;
        amx_step(KILN_BF16, square, a != held_a ? from->a[a] + 2 * at : NULL,
                 (size_t)2 * AMX_SPLIT_STEPS,
                 b != held_b ? from->b[b] + at / 2 * AMX_PANEL_BYTES + 4 * j : NULL);
        held_a = a, held_b = b;
      }
    }
    amx_store_sums(square, sums, j);
  }
}

// Replaces the spoilt sums of one row: all of them, or those of the spoilt columns.
KILN_NOINLINE void amx_mend_row(const amx_split_block* block, const float* a, bool is_spoilt,
                                const amx_bits* spoilt_columns, float* sums) {
  vf32_row c[1];
  vf32_start_tile(c, 1, AMX_PANEL_VECTORS, NULL, false, vtail_first(VF32_LANES));
  for (size_t i = 0; i < block->steps; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < AMX_PANEL_VECTORS; v++) {
      const vf32 b =
          amx_load_within(block->b + i * block->b_stride, v * VF32_LANES, block->columns);
      c[0][v] = vf32_fma(vf32_splat(a[i]), b, c[0][v]);
    }
  }
  KILN_UNROLLED
  for (size_t v = 0; v < AMX_PANEL_VECTORS; v++, sums += VF32_LANES) {
    const vmask keeps = vf32_equal(spoilt_columns[v].floats, vf32_zero());
    vf32_store(sums, is_spoilt ? c[0][v] : vf32_select(keeps, vf32_load(sums), c[0][v]));
  }
}

typedef struct {
  amx_parts parts;
  amx_band band;
  amx_sums sums;
} amx_split_memory;

KILN_INLINE void amx_multiply_bands(const size_t parts, const amx_split_block* block,
                                    amx_split_memory* memory) {
  amx_band* band = &memory->band;
  band->first_step = block->first_step, band->steps = block->steps;
  const bool any_column = amx_split_b(parts, block, &memory->parts);
  for (size_t row = 0; row < block->rows; row += AMX_BAND) {
    band->first_row = block->first_row + row,
    band->count = kiln_smaller(block->rows - row, AMX_BAND);
    block->find_rows(block->source, band);
    const uint32_t spoilt_rows = amx_split_a(parts, band, &memory->parts);
    amx_multiply_parts(parts, &memory->parts, band, block->columns, &memory->sums);
    for (size_t i = 0; i < band->count && (any_column || spoilt_rows != 0); i++) {
      const bool is_spoilt = spoilt_rows >> i & 1;
      if (!is_spoilt && !any_column) continue;
      amx_mend_row(block, band->rows[i], is_spoilt, memory->parts.spoilt_columns,
                   memory->sums.floats[i]);
    }
    const amx_ending end = amx_ending_at(block->end, row, 0);
    amx_finish_floats(&memory->sums, band->count, block->columns, &end);
  }
}

// The tiles must have been borrowed for steps of AMX_ROW_BYTES.
KILN_NOINLINE void amx_multiply_split(const amx_split_block* block) {
  amx_split_memory memory;
  if (block->parts == AMX_MOST_PARTS) {
    amx_multiply_bands(AMX_MOST_PARTS, block, &memory);
  } else {
    amx_multiply_bands(2, block, &memory);
  }
}

// The same for any number of steps. The first block adds the bias and the residual, and the others
// add to the output so far. Each clamps, so only a caller that has one block may set a clamp.
KILN_INLINE void amx_multiply_split_blocks(amx_split_block block) {
  for (size_t left = block.steps;; block.b += AMX_SPLIT_STEPS * block.b_stride) {
    block.steps = kiln_smaller(left, AMX_SPLIT_STEPS);
    amx_multiply_split(&block);
    if ((left -= block.steps) == 0) return;
    block.first_step += AMX_SPLIT_STEPS;
    block.end.column_bias = block.end.row_bias = NULL, block.end.to.residual = block.end.to.output;
  }
}

// The same, but the blocks are added up on their own, so that the output is rounded only once. The
// price is that b is split again for each band.
KILN_NOINLINE void amx_multiply_split_long(const amx_split_block* pass) {
  static const kiln_clamp no_clamp = {-INFINITY, INFINITY};
  amx_sums sums;
  amx_split_block band = *pass;
  band.end = (amx_ending){{sums.floats[0], NULL, AMX_PANEL, &no_clamp}};
  for (; band.first_row < pass->rows; band.first_row += AMX_BAND) {
    band.rows = kiln_smaller(pass->rows - band.first_row, AMX_BAND);
    amx_multiply_split_blocks(band);
    const amx_ending end = amx_ending_at(pass->end, band.first_row, 0);
    amx_finish_floats(&sums, band.rows, band.columns, &end);
  }
}

// find_rows for a plain matrix.
typedef struct {
  const float* first;
  size_t stride;
} amx_matrix;

KILN_NOINLINE void amx_find_matrix_rows(const void* source, amx_band* band) {
  const amx_matrix a = *(const amx_matrix*)source;
  for (size_t i = 0; i < band->count; i++) {
    band->rows[i] = a.first + (band->first_row + i) * a.stride + band->first_step;
  }
}

#endif  // KILN_SIMD_AMX_SPLIT_H
