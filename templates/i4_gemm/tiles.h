// The output is cut into panels of columns, and those into tiles of a few rows. A tile's sums stay
// in registers for one block of k, and are then scaled and added to its totals, which are in
// memory.
//
// A lane of weights is eight steps of k for one column:
//
//     byte         0     1     2     3
//     low half     w0    w1    w2    w3      meets the word a0 a1 a2 a3
//     high half    w4    w5    w6    w7      meets the word a4 a5 a6 a7
//
// Bytes are multiplied by the nibbles as they are. The zero point comes off afterwards:
// the sum of a (w - zero point) is the sum of a w, less the zero point times the sum of a.
#ifndef KILN_I4_GEMM_TILES_H
#define KILN_I4_GEMM_TILES_H

#include <kiln/simd/i4.h>
#include <kiln/simd/tile.h>

enum {
  MOST_ROWS = 6,  // these three are as in the manifest
  MOST_VECTORS = 4,
  MOST_BLOCK = 256,
  LANE_STEPS = 8,
  USUAL_ZERO_POINT = 8,
  FETCH_DISTANCE = 4096,  // bytes of weights that are on their way from memory
};

// Constants, from which the compiler makes each tile.
typedef struct {
  kiln_type type;  // of a
  size_t rows, vectors;
} tile_dims;

// What follows the nibbles of a record.
typedef struct {
  const float* scales;
  const uint8_t* zero_points;  // NULL if they are the usual one
} block_terms;

KILN_INLINE block_terms terms_of(const kiln_i4_gemm_kernel_args* args, tile_dims dims,
                                 const char* record) {
  const size_t width = dims.vectors * VF32_LANES;
  const float* scales = (const float*)(record + args->block / 2 * width);
  return (block_terms){scales, args->has_zero_points ? (const uint8_t*)(scales + width) : NULL};
}

KILN_INLINE void fetch_ahead(tile_dims dims, const char* nibbles) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.vectors * VI8_BYTES; i += 64) {
    kiln_prefetch((uintptr_t)nibbles + FETCH_DISTANCE + i);
  }
}

KILN_INLINE void add_to_total(float* totals, size_t index, vf32 sum, vf32 scale) {
  float* total = totals + index * VF32_LANES;
  vf32_store(total, vf32_fma(sum, scale, vf32_load(total)));
}

// ---- Bytes

typedef vi32 integer_sums[MOST_ROWS][MOST_VECTORS];

#ifdef vi32_mmla
// The rows that a matrix product takes, in pairs. It wants both halves of a column side by side,
// and two rows would not repay those shuffles.
KILN_INLINE size_t paired_rows(tile_dims dims) { return dims.rows < 4 ? 0 : dims.rows / 2 * 2; }

// The eight steps from `at` on. The sums of a pair are the squares of kiln/simd/neon_matrix.h.
KILN_INLINE void multiply_lane(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                               const char** b) {
  vi8 pairs[MOST_ROWS / 2];
  KILN_UNROLLED
  for (size_t i = 0; i < paired_rows(dims); i += 2) {
    pairs[i / 2] = neon_load_rows(a[i] + at, a[i + 1] + at);
  }
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vi8 both = vi8_load(*b + v * VI8_BYTES);
    const vi8 low = vi4_half(both, 0), high = vi4_half(both, 1);
    KILN_UNROLLED
    for (size_t i = paired_rows(dims); i < dims.rows; i++) {
      c[i][v] = vi4_dot(c[i][v], low, vword_load(a[i] + at));
      c[i][v] = vi4_dot(c[i][v], high, vword_load(a[i] + at + 4));
    }
    const uint32x4x2_t columns = vzipq_u32(vreinterpretq_u32_u8(low), vreinterpretq_u32_u8(high));
    KILN_UNROLLED
    for (size_t i = 0; i < paired_rows(dims); i++) {
      const vi8 two = vreinterpretq_u8_u32(columns.val[i % 2]);
      c[i][v] = vi32_compute_now(vi32_mmla_signed(c[i][v], pairs[i / 2], two));
    }
  }
}

KILN_INLINE void squares_to_rows(integer_sums c, tile_dims dims) {
  KILN_UNROLLED
  for (size_t i = 0; i < paired_rows(dims); i += 2) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) vi32_swap_squares(&c[i][v], &c[i + 1][v]);
  }
}
#else
#define squares_to_rows(c, dims)

// The eight steps from `at` on.
KILN_INLINE void multiply_lane(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                               const char** b) {
  KILN_UNROLLED
  for (size_t half = 0; half < 2; half++) {
    if (dims.rows > 2) KILN_OPAQUE(*b);  // loading again spares the registers
    vi8 nibbles[MOST_VECTORS];
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      nibbles[v] = vi4_half(vi8_load(*b + v * VI8_BYTES), half);
    }
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      const vword word = vword_load(a[i] + at + 4 * half);
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vi4_dot(c[i][v], nibbles[v], word);
    }
  }
}
#endif

// Steps `at` to `end` of the rows of a, with the nibbles from b on.
KILN_INLINE void multiply_bytes(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                                size_t end, const char* b) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    c[i / dims.vectors][i % dims.vectors] = vi32_splat(0);
  }
  KILN_ROLLED
  do {
    KILN_OPAQUE(at);  // one index for all rows
    fetch_ahead(dims, b);
    multiply_lane(c, dims, a, at, &b);
    b += dims.vectors * VI8_BYTES;
  } while ((at += LANE_STEPS) < end);
  squares_to_rows(c, dims);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    c[i / dims.vectors][i % dims.vectors] = vi4_total(c[i / dims.vectors][i % dims.vectors]);
  }
}

// A block's sum of bytes fits in 16 bits, and the upper 16 of a zero point's lane are 0.
KILN_INLINE void take_off_zero_points(integer_sums c, tile_dims dims, const uint8_t* zero_points,
                                      const int32_t* a_sum, size_t stride) {
  if (zero_points == NULL) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++, a_sum = kiln_opaque_offset(a_sum, stride)) {
      const vi32 excess = vi32_splat(*a_sum * USUAL_ZERO_POINT);
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vi32_sub(c[i][v], excess);
    }
    return;
  }
  vi8_bits zeros[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    vi32_store(zeros[v].lanes, vi32_load_u8(zero_points + v * VF32_LANES));
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, a_sum = kiln_opaque_offset(a_sum, stride)) {
    const vword negated = vword_load(&(int32_t){-*a_sum});
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[i][v] = vi32_dot2_word(c[i][v], negated, vi8_load(&zeros[v]));
    }
  }
}

KILN_INLINE void add_sums(float* totals, integer_sums c, tile_dims dims, const float* scales,
                          const float* a_scale, size_t stride) {
  vf32 of_columns[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) of_columns[v] = vf32_load(scales + v * VF32_LANES);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, a_scale = kiln_opaque_offset(a_scale, stride)) {
    const vf32 of_row = vf32_splat(*a_scale);
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      add_to_total(totals, i * dims.vectors + v, vi32_to_f32(c[i][v]),
                   vf32_mul(of_row, of_columns[v]));
    }
  }
}

// Steps `first` to `end` of a block. If that is too long for a tally it goes in several runs, whose
// sums wait in memory.
KILN_INLINE void multiply_block(integer_sums c, tile_dims dims, const char* const* a, size_t first,
                                size_t end, const char* record) {
  if (VI4_MOST_PRODUCTS >= MOST_BLOCK) {
    multiply_bytes(c, dims, a, first, end, record);
    return;
  }
  vi32 waiting[MOST_ROWS * MOST_VECTORS];
  for (size_t at = first;; at += VI4_MOST_PRODUCTS) {
    const char* b = record + (at - first) / 2 * dims.vectors * VF32_LANES;
    multiply_bytes(c, dims, a, at, kiln_smaller(at + VI4_MOST_PRODUCTS, end), b);
    vi32* earlier = kiln_opaque_offset(waiting, 0);
    if (at != first) {
      KILN_UNROLLED
      for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
        vi32* sum = &c[i / dims.vectors][i % dims.vectors];
        *sum = vi32_add(*sum, earlier[i]);
      }
    }
    if (at + VI4_MOST_PRODUCTS >= end) return;
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
      earlier[i] = c[i / dims.vectors][i % dims.vectors];
    }
  }
}

// ---- Floats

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

KILN_INLINE void add_block_of_floats(tile_dims dims, const char* const* a, size_t at, size_t end,
                                     const char* b, block_terms terms, float* totals) {
  vf32 zeros[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 zero = terms.zero_points != NULL
                          ? vi32_to_f32(vi32_load_u8(terms.zero_points + v * VF32_LANES))
                          : vf32_splat(USUAL_ZERO_POINT);
    zeros[v] = vf32_add(zero, vf32_splat(VI4_OFFSET));
  }
  vf32_row c[MOST_ROWS];
  vf32_start_tile(c, dims.rows, dims.vectors, NULL, false, vtail_first(VF32_LANES));
  KILN_ROLLED
  do {
    fetch_ahead(dims, b);
    KILN_UNROLLED
    for (size_t step = 0; step < LANE_STEPS; step++) {
      KILN_OPAQUE(at);
      if (dims.rows > 2) KILN_OPAQUE(b);
      vf32 weights[MOST_VECTORS];
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) {
        const vf32 nibble = vi4_load_offset_f32(b + v * VI8_BYTES, step % 4, step / 4);
        weights[v] = vf32_sub(nibble, zeros[v]);
      }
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
    b += dims.vectors * VI8_BYTES;
  } while ((at += LANE_STEPS) < end);
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const vf32 scale = vf32_load(terms.scales + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++)
      add_to_total(totals, i * dims.vectors + v, c[i][v], scale);
  }
}

// ---- Tiles

// Adds the products of a panel and the rows from `row` down to totals[rows][the panel's width].
typedef void tile_product(const kiln_i4_gemm_kernel_args* args, const char* panel, size_t row,
                          float* totals);

KILN_INLINE size_t blocks_of(const kiln_i4_gemm_kernel_args* args) {
  return ((args->k - 1) >> __builtin_ctz((unsigned)args->block)) + 1;
}

KILN_INLINE void multiply_tile(const kiln_i4_gemm_kernel_args* args, const char* record, size_t row,
                               float* totals, const tile_dims dims) {
  const size_t blocks = blocks_of(args), row_bytes = args->a_stride * kiln_type_bytes(dims.type);
  const char* a[MOST_ROWS];
  a[0] = (const char*)args->a + row * row_bytes;
  KILN_UNROLLED
  for (size_t i = 1; i < dims.rows; i++) a[i] = kiln_opaque_offset(a[i - 1], row_bytes);

  float copies[MOST_ROWS][MOST_BLOCK];
  size_t index = row * blocks;
  for (size_t first = 0; first < args->k; first += args->block, record += args->record_bytes) {
    KILN_OPAQUE(totals);  // or the compiler would try to keep them in registers too
    const size_t steps = kiln_smaller(args->k - first, args->block);
    const block_terms terms = terms_of(args, dims, record);
    fetch_ahead(dims, (const char*)terms.scales);
    if (dims.type == KILN_I8) {
      integer_sums c;
      multiply_block(c, dims, a, first, first + steps, record);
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
    add_block_of_floats(dims, a, at, at + steps, record, terms, totals);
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

// Rows are shared out evenly, because a short tile unpacks as many nibbles as a tall one: with at
// most 6 rows in a tile, 13 rows are 5 + 4 + 4.
KILN_INLINE void run_panels(const kiln_i4_gemm_kernel_args* args, const tile_dims dims,
                            tile_product* const* heights) {
  const size_t width = dims.vectors * VF32_LANES;
  const size_t tiles = (args->m + dims.rows - 1) / dims.rows;
  const size_t least_rows = args->m / tiles, taller = args->m % tiles;
  _Alignas(VI8_BYTES) float totals[MOST_ROWS * MOST_VECTORS * VF32_LANES];
  memset(totals, 0, (least_rows + (taller != 0)) * width * sizeof *totals);
  const char* panel = args->packed;
  for (size_t column = 0; column < args->n; column += width) {
    for (size_t tile = 0, row = 0; tile < tiles; tile++) {
      const size_t rows = least_rows + (tile < taller);
      heights[rows - 1](args, panel, row, totals);
      finish_tile(args, totals, width, row, rows, column);
      row += rows;
    }
    panel += blocks_of(args) * args->record_bytes;
  }
}

#endif  // KILN_I4_GEMM_TILES_H
