// The output is cut into panels of columns. One pass goes down each panel, a tile of a few rows at
// a time. A tile takes two steps of k at once, which lie in a panel so:
//
//     bf16    [ k0 k1 | k0 k1 | k0 k1 | ... ]     a shift or a mask widens one of each pair,
//              column 0       column 2            or a dot product takes both
//     f16     [ k0 | k0 | k0 | ... ] [ k1 | k1 | k1 | ... ]
//
// A matrix product takes four steps of bf16, and two rows. Until the end of k, the sums of those
// rows are the squares of kiln/simd/neon_matrix.h.
//
// Every size of tile adds the same terms in the same order. All of them leave their sums in memory
// for one function to finish, which keeps them small.
#ifndef KILN_F16_GEMM_TILES_H
#define KILN_F16_GEMM_TILES_H

#include <kiln/simd/tile.h>

// As in the manifest. Each pair of rows costs a shuffle, so a matrix product's tile is wide.
#ifdef vf32_mmla_bf16
enum { MOST_ROWS = 8, MOST_VECTORS = 6, STEPS_AT_ONCE = 4, ROWS_ARE_PAIRED = true };
#else
enum { MOST_ROWS = 8, MOST_VECTORS = 4, STEPS_AT_ONCE = 2, ROWS_ARE_PAIRED = false };
#endif

enum {
  ROW_VECTORS = 8,   // that a single row takes from several panels, so that no sum waits for itself
  ROW_AHEAD = 2048,  // bytes by which such a row prefetches each panel
  BLOCK_STEPS = 512  // of k: a longer sum is made in parts, which keeps it within 1e-5
};

// Constants, from which the compiler makes each tile.
typedef struct {
  kiln_type input, weights;  // float32 weights were widened beforehand: see bands.h
  size_t rows, vectors;
  size_t panel_vectors;
} tile_dims;

typedef struct {
  const kiln_f16_gemm_kernel_args* args;
  size_t column, columns;  // of the output
  const uint16_t* b;
  size_t panel_halves;
  uintptr_t ahead;    // the tiles of a pass share the fetching of what follows,
  size_t ahead_step;  // so many bytes for each line that they read
} gemm_pass;

typedef vf32_row tile_sums[MOST_ROWS];

// Where a tile has got to.
typedef struct {
  const void* a[MOST_ROWS];
  size_t at;  // in each of them
  const uint16_t* b;
  size_t panel_halves;
} cursor;

KILN_INLINE const uint16_t* panel_of(const cursor* from, tile_dims dims, size_t v) {
  return from->b + v / dims.panel_vectors * from->panel_halves;
}

#ifdef vf32_mmla_bf16
// Zeros follow the last steps of a row.
KILN_INLINE uint8x16_t load_rows(const uint16_t* upper, const uint16_t* lower, size_t steps) {
  if (steps == STEPS_AT_ONCE) return neon_load_rows(upper, lower);
  uint64_t first = 0, second = 0;
  while (steps-- != 0) first = first << 16 | upper[steps], second = second << 16 | lower[steps];
  return neon_load_rows(&first, &second);
}

// The last of an odd number of rows is paired with itself.
KILN_INLINE void multiply_steps(tile_sums c, tile_dims dims, cursor* from, size_t steps) {
  KILN_OPAQUE(from->at);  // one index for all rows
  uint8x16_t pairs[MOST_ROWS / 2];
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i += 2) {
    const uint16_t *upper = from->a[i], *lower = from->a[kiln_smaller(i + 1, dims.rows - 1)];
    pairs[i / 2] = load_rows(upper + from->at, lower + from->at, steps);
  }
  KILN_UNROLLED
  for (size_t j = 0; j < 2 * dims.vectors; j++) {
    const uint16_t* b = panel_of(from, dims, j / 2) + j % (2 * dims.panel_vectors) * 2 * VF32_LANES;
    const uint8x16_t columns = vld1q_u8((const uint8_t*)b);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i += 2) {
      vf32* square = &c[i + j % 2][j / 2];
      *square = vf32_mmla_bf16(*square, pairs[i / 2], columns);
    }
  }
  from->at += steps;
  from->b += STEPS_AT_ONCE * dims.panel_vectors * VF32_LANES;
}

KILN_INLINE void squares_to_rows(tile_sums c, tile_dims dims) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i += 2) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) vf32_swap_squares(&c[i][v], &c[i + 1][v]);
  }
}
#else
#define squares_to_rows(c, dims)

KILN_INLINE vf32 load_pairs(const cursor* from, tile_dims dims, size_t v) {
  return vf32_of(vbits_load(panel_of(from, dims, v) + v % dims.panel_vectors * 2 * VF32_LANES));
}

KILN_INLINE vf32 load_widened(const cursor* from, tile_dims dims, size_t v, const bool second) {
  if (dims.weights == KILN_BF16) return vf32_of_pair(load_pairs(from, dims, v), second);
  const size_t place = second * dims.panel_vectors + v % dims.panel_vectors;
  if (dims.weights == KILN_F32) return vf32_load((const float*)from->b + place * VF32_LANES);
  return vf32_load_f16(panel_of(from, dims, v) + place * VF32_LANES);
}

KILN_INLINE vf32 spread(float x) {
#if defined(KILN_SIMD_NEONFMA_H) && defined(__clang__)
  __asm__("" : "+w"(x));  // or clang spreads it as it loads, and does not multiply by a lane
#endif
  return vf32_splat(x);
}

// The first or the second step of a pair, in float32.
KILN_INLINE void multiply_step(tile_sums c, tile_dims dims, const cursor* from, const bool second) {
  // A single row's long tile would spill on SSE2, if all its weights were loaded first.
  const bool loads_late = VF32_LANES == 4 && dims.rows == 1;
  vf32_row b;
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    if (!loads_late) b[v] = load_widened(from, dims, v, second);
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    const vf32 a = spread(((const float*)from->a[i])[from->at + second]);
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[i][v] =
          vf32_accumulate(a, loads_late ? load_widened(from, dims, v, second) : b[v], c[i][v]);
    }
#ifdef KILN_SIMD_NEONFMA_H  // or compilers copy sums from register to register, and spill them
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vf32_compute_now(c[i][v]);
#endif
  }
}

// One step or both, in bf16.
KILN_INLINE void dot_steps(tile_sums c, tile_dims dims, const cursor* from, const size_t steps) {
  vf32_row b;
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) b[v] = load_pairs(from, dims, v);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    const uint16_t* halves = (const uint16_t*)from->a[i] + from->at;
    uint32_t pair = *halves;
    if (steps == 2) memcpy(&pair, halves, sizeof pair);
    const vf32 a = vf32_of((vbits){0} + pair);
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vf32_dot_bf16(c[i][v], a, b[v]);
  }
}

KILN_INLINE void move_on(cursor* from, tile_dims dims, size_t steps) {
  const size_t halves = dims.weights == KILN_BF16 ? 2 : steps * kiln_type_bytes(dims.weights) / 2;
  from->at += steps;
  from->b += halves * dims.panel_vectors * VF32_LANES;
}

KILN_INLINE void multiply_steps(tile_sums c, tile_dims dims, cursor* from, const size_t steps) {
  KILN_OPAQUE(from->at);  // one index for all rows
  if (dims.input == KILN_BF16) {
    dot_steps(c, dims, from, steps);
  } else {
    multiply_step(c, dims, from, false);
    KILN_OPAQUE(from->b);  // the pairs are loaded again, since there are no registers to keep them
    if (steps == 2) multiply_step(c, dims, from, true);
  }
  move_on(from, dims, steps);
}
#endif

KILN_INLINE void prefetch(tile_dims dims, const cursor* from, uintptr_t* ahead, size_t step) {
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    const size_t offset = v % dims.panel_vectors * sizeof(vf32) * STEPS_AT_ONCE / 2;
    if (offset % 64 != 0) continue;
    if (dims.vectors > dims.panel_vectors) {
      kiln_prefetch((uintptr_t)panel_of(from, dims, v) + offset + ROW_AHEAD);
    } else {
      kiln_prefetch_far(*ahead += step);
    }
  }
}

// Moves the sums from the registers to those of earlier blocks.
KILN_INLINE void put_aside(tile_sums c, tile_dims dims, tile_sums sums, bool is_first) {
  if (!is_first) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vf32_add(c[i][v], sums[i][v]);
    }
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) sums[i][v] = c[i][v], c[i][v] = vf32_zero();
  }
}

// The steps of one piece from where the cursor is to `end`.
KILN_INLINE void multiply_until(tile_sums c, tile_dims dims, cursor* from, size_t end,
                                uintptr_t* ahead, size_t ahead_step) {
  const size_t whole = end - end % STEPS_AT_ONCE;
  KILN_ROLLED
  while (from->at != whole) {
    multiply_steps(c, dims, from, STEPS_AT_ONCE);
    prefetch(dims, from, ahead, ahead_step);
  }
  if (whole != end) multiply_steps(c, dims, from, STEPS_AT_ONCE > 2 ? end - whole : 1);
}

KILN_INLINE void sum_tile(gemm_pass* pass, size_t row, tile_sums sums, const tile_dims dims) {
  const kiln_f16_gemm_kernel_args* args = pass->args;
  const bool in_blocks = dims.input == KILN_F32;  // bf16 has lost far more already
  const size_t k = args->k, ahead_step = pass->ahead_step;
  uintptr_t ahead = pass->ahead;
  cursor from = {.b = pass->b, .panel_halves = pass->panel_halves};
  tile_sums c;
  const size_t summed = dims.rows + (ROWS_ARE_PAIRED ? dims.rows % 2 : 0);
  vf32_start_tile(c, summed, dims.vectors, NULL, false, vtail_first(VF32_LANES));
  for (size_t tap = 0; tap < args->taps; tap++) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) from.a[i] = args->a[tap * args->a_stride + row + i];
    from.at = 0;
    do {
      const size_t end = in_blocks ? kiln_smaller(k, from.at + BLOCK_STEPS) : k;
      multiply_until(c, dims, &from, end, &ahead, ahead_step);
      if (in_blocks) put_aside(c, dims, sums, tap == 0 && end <= BLOCK_STEPS);
    } while (in_blocks && from.at != k);
  }
  squares_to_rows(c, dims);
  if (!in_blocks) put_aside(c, dims, sums, true);
  pass->ahead = ahead;
}

// Some rows of a tile's sums, and the row of the output at which they start.
typedef struct {
  vf32_row* sums;
  size_t first, count;
} summed_rows;

// Adds the bias and the residual to so many vectors from `v` on, clamps them and stores them.
KILN_INLINE void finish_vectors(const gemm_pass* pass, summed_rows rows, size_t v,
                                const size_t vectors, const bool partial) {
  const kiln_f16_gemm_kernel_args* args = pass->args;
  const kiln_clamp clamp = args->clamp;  // a copy, which the stores cannot change
  vf32_epilogue to = {args->output, args->residual, args->output_stride, &clamp};
  to.partial = partial, to.tail = vtail_first(partial ? pass->columns % VF32_LANES : VF32_LANES);
  const size_t column = pass->column + v * VF32_LANES;
  vf32 bias[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t j = 0; j < vectors; j++) {
    bias[j] = args->bias == NULL
                  ? vf32_zero()
                  : vf32_load_part(args->bias + column + j * VF32_LANES, partial, to.tail);
  }
  for (size_t i = 0; i < rows.count; i++) {
    const size_t at = (rows.first + i) * to.stride + column;
    KILN_UNROLLED
    for (size_t j = 0; j < vectors; j++) {
      vf32_finish(vf32_add(rows.sums[i][v + j], bias[j]), to, at + j * VF32_LANES);
    }
  }
}

KILN_NOINLINE void finish_rows(const gemm_pass* pass, vf32_row* sums, size_t first, size_t count) {
  const summed_rows rows = {sums, first, count};
  const size_t whole = pass->columns / VF32_LANES;
  size_t v = 0;
  for (; v + MOST_VECTORS <= whole; v += MOST_VECTORS)
    finish_vectors(pass, rows, v, MOST_VECTORS, false);
  for (; v < whole; v++) finish_vectors(pass, rows, v, 1, false);
#if VF32_LANES > 1
  if (pass->columns % VF32_LANES != 0) finish_vectors(pass, rows, v, 1, true);
#endif
}

// ---- Passes

typedef void tile_sum(gemm_pass* pass, size_t row, tile_sums sums);

// The sizes of tile that a kernel has.
typedef struct {
  tile_dims dims;
  tile_sum* wide[MOST_ROWS + 1];   // as wide as a panel, by their rows
  tile_sum* narrow[MOST_VECTORS];  // of the most rows, by their vectors
  tile_sum* long_row;
  size_t (*bands)(gemm_pass* pass);  // optional: makes the first rows, and says how many
} tile_sizes;

// Rows are shared out evenly, because a short last tile would wait on its few sums: with at most 6
// rows in a tile, 13 rows are 5 + 4 + 4. A narrow tile has only one height, so it starts as much
// higher up as it must. Where rows are paired, an odd height would waste one.
KILN_NOINLINE void run_pass(gemm_pass* pass, const tile_sizes* sizes, size_t tiles) {
  const size_t m = pass->args->m, most_rows = sizes->dims.rows;
  tile_sums sums;
  const size_t vectors = (pass->columns + VF32_LANES - 1) / VF32_LANES;
  size_t row = 0;
#if VF32_LANES == 4
  if (sizes->bands != NULL && vectors == sizes->dims.vectors) row = sizes->bands(pass);
  if (row == m) return;
  tiles -= row / most_rows;
#endif
  const size_t least_rows = (m - row) / tiles;
  const bool is_narrow = vectors < sizes->dims.vectors && m >= most_rows;
  for (size_t rows; row < m; row += rows, tiles--) {
    rows = least_rows + (m - row > tiles * least_rows);
    if (ROWS_ARE_PAIRED) rows = kiln_smaller(m - row, most_rows);
    const size_t first = is_narrow ? kiln_smaller(row, m - most_rows) : row;
    (is_narrow                       ? sizes->narrow[vectors]
     : vectors > sizes->dims.vectors ? sizes->long_row
                                     : sizes->wide[rows])(pass, first, sums);
    finish_rows(pass, sums + (row - first), row, rows);
  }
}

// The zeros that follow k weights of bf16.
KILN_INLINE size_t padding(size_t k) { return STEPS_AT_ONCE == 2 ? k % 2 : -k % STEPS_AT_ONCE; }

KILN_NOINLINE void run_passes(const kiln_f16_gemm_kernel_args* args, const tile_sizes* sizes) {
  const tile_dims dims = sizes->dims;
  const size_t width = dims.vectors * VF32_LANES, row_panels = ROW_VECTORS / dims.vectors;
  const size_t depth = args->taps * (args->k + (dims.weights == KILN_BF16 ? padding(args->k) : 0));
  const size_t tiles = (args->m + dims.rows - 1) / dims.rows;
  gemm_pass pass = {args, .b = args->packed, .panel_halves = depth * width};
  while (pass.column < args->n) {
    const size_t left = args->n - pass.column;
    const size_t panels = args->m == 1 && left > (row_panels - 1) * width ? row_panels : 1;
    const uint16_t* next = pass.b + panels * pass.panel_halves;
    pass.columns = kiln_smaller(left, panels * width);
    const bool is_last = pass.columns == left;
    pass.ahead = (uintptr_t)(is_last ? pass.b : next);
    pass.ahead_step = is_last ? 0 : (kiln_smaller(4 * width, 64) + tiles - 1) / tiles;
    run_pass(&pass, sizes, tiles);
    pass.column += pass.columns, pass.b = next;
  }
}

#endif  // KILN_F16_GEMM_TILES_H
