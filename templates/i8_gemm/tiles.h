// The output is cut into panels of columns. One pass goes down each panel, a tile of a few rows at
// a time, whose sums stay in registers for all of k.
//
// A step of k is a word: four bytes, or two int16. One word of each row of `a` meets a word for
// each column of the panel, and a dot product adds what they give to that column's sum.
//
//     a, row i    [ a0 a1 a2 a3 ]
//     panel       [ b0 b1 b2 b3 | b0 b1 b2 b3 | ... ]      sum[i][column] += a0 b0 + ... + a3 b3
//                    column 0      column 1
//
// With a matrix product a step is eight bytes, and rows go in pairs. Until the end of k, the sums
// of a pair are the squares of kiln/simd/neon_matrix.h.
//
// Without any dot product a step is one int16, and a row's sums are one group of registers.
#ifndef KILN_I8_GEMM_TILES_H
#define KILN_I8_GEMM_TILES_H

#include <kiln/simd/i8.h>

// As in the manifest. Each pair of rows costs a shuffle, so a matrix product's tile is wide.
#ifdef vi32_mmla
enum { MOST_ROWS = 8, MOST_VECTORS = 6, STEP_BYTES = 8, ROW_STEP = 2 };
#elif defined(vi32x4_add_multiple)
enum { MOST_ROWS = 7, MOST_VECTORS = 4, STEP_BYTES = 2, ROW_STEP = 1 };
#else
enum { MOST_ROWS = 8, MOST_VECTORS = 4, STEP_BYTES = 4, ROW_STEP = 1 };
#endif

// Constants, from which the compiler makes each tile.
typedef struct {
  kiln_type type;  // of a
  bool small;      // weights
  size_t rows, vectors;
  size_t panel_vectors;
} tile_dims;

typedef struct {
  size_t column, columns;  // of the output
  const char* b;
  uintptr_t ahead;    // the tiles of a pass share the fetching of the next panel,
  size_t ahead_step;  // so many bytes for each step of k
  vi8_range range;
} gemm_pass;

// Sums, row after row. Four of them narrow to one vector of bytes.
typedef vi32 tile_sums[MOST_ROWS * MOST_VECTORS];

#ifdef vi32_mmla
KILN_INLINE void multiply_step(tile_sums c, tile_dims dims, const char* const* a, size_t at,
                               const char* b) {
  vi8 pairs[MOST_ROWS / 2];
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i += 2) {
    pairs[i / 2] = neon_load_rows(a[i] + at, a[kiln_smaller(i + 1, dims.rows - 1)] + at);
  }
  KILN_UNROLLED
  for (size_t j = 0; j < 2 * dims.vectors; j++) {
    const vi8 columns = vi8_load(b + j * VI8_BYTES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i += 2) {
      vi32* square = &c[(i + j % 2) * dims.vectors + j / 2];
      *square = dims.type == KILN_I8 ? vi32_mmla_signed(*square, pairs[i / 2], columns)
                                     : vi32_mmla(*square, pairs[i / 2], columns);
    }
  }
}

// Between rows and squares. A single row is paired with itself.
KILN_INLINE void regroup(tile_sums c, tile_dims dims, const bool to_squares) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i += 2) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      vi32 *upper = &c[i * dims.vectors + v], *lower = upper + dims.vectors;
      if (to_squares && dims.rows == 1) *lower = *upper;
      vi32_swap_squares(upper, lower);
    }
  }
}
#elif defined(vi32x4_add_multiple)
KILN_INLINE void multiply_step(vi32x4* rows, tile_dims dims, const char* const* a, size_t at,
                               const char* b) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    rows[i] = vi32x4_add_multiple(rows[i], *(const int16_t*)(a[i] + at), (const int16_t*)b);
  }
}
#else
#define regroup(c, dims, to_squares)

KILN_INLINE vi32 dot(tile_dims dims, vi32 sum, vword a, vi8 b) {
  if (dims.type == KILN_I16) return vi32_dot2_word(sum, a, b);
  if (dims.type == KILN_I8) return vi32_dot4_signed_word(sum, a, b);
  return dims.small ? vi32_dot4_small(sum, vword_spread(a), b) : vi32_dot4(sum, vword_spread(a), b);
}

KILN_INLINE void multiply_step(tile_sums c, tile_dims dims, const char* const* a, size_t at,
                               const char* b) {
  vi8 vb[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) vb[v] = vi8_load(b + v * VI8_BYTES);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    const vword word = vword_load(a[i] + at);
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[i * dims.vectors + v] = dot(dims, c[i * dims.vectors + v], word, vb[v]);
    }
  }
}
#endif

KILN_INLINE void multiply_tile(tile_sums c, tile_dims dims, const kiln_i8_gemm_kernel_args* args,
                               gemm_pass* pass, size_t row) {
  const size_t bytes = kiln_type_bytes(dims.type);
  const char* a[MOST_ROWS];
  if (args->row_starts != NULL) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      a[i] = (const char*)args->a + args->row_starts[row + i] * bytes;
    }
  } else {
    a[0] = (const char*)args->a + row * args->a_stride * bytes;
    KILN_UNROLLED
    for (size_t i = 1; i < dims.rows; i++)
      a[i] = kiln_opaque_offset(a[i - 1], args->a_stride * bytes);
  }
#ifdef vi32x4_add_multiple
  vi32x4 sums[MOST_ROWS];
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) sums[i] = vi32x4_load(args->bias + pass->column);
#else
  vi32* sums = c;
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    c[i] = vi32_load(args->bias + pass->column + i % dims.vectors * VF32_LANES);
  }
  regroup(c, dims, true);
#endif

  const bool prefetches = dims.vectors == dims.panel_vectors && dims.rows > 1;
  const char* b = pass->b;
  uintptr_t ahead = pass->ahead;
  const size_t* piece = args->piece_starts;
  do {
    size_t at = *piece * bytes;
    const size_t end = at + args->k * bytes;
    KILN_ROLLED
    do {
      KILN_OPAQUE(at);  // one index for all rows
      multiply_step(sums, dims, a, at, b);
      b += dims.panel_vectors * VF32_LANES * STEP_BYTES;
      if (prefetches) kiln_prefetch_far(ahead += pass->ahead_step);
    } while ((at += STEP_BYTES) != end);
  } while (++piece != args->piece_starts + args->pieces);
  pass->ahead = ahead;
#ifdef vi32x4_add_multiple
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) vi32x4_split(sums[i], c + i * dims.vectors, dims.vectors);
#else
  regroup(c, dims, false);
#endif
}

// ---- Storing

KILN_INLINE void store_sums(const tile_sums c, tile_dims dims, const gemm_pass* pass,
                            int32_t* output, size_t stride) {
  const size_t width = dims.vectors * VF32_LANES;
  const bool whole = pass->columns == width;
  int32_t partial[MOST_ROWS * MOST_VECTORS * VF32_LANES];
  int32_t* to = whole ? output : partial;
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, to = kiln_opaque_offset(to, whole ? stride : width)) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++)
      vi32_store(to + v * VF32_LANES, c[i * dims.vectors + v]);
  }
  if (whole) return;
  KILN_ROLLED
  for (size_t i = 0; i < dims.rows; i++) {
    memcpy(output + i * stride, partial + i * width, pass->columns * sizeof *output);
  }
}

// Copies the first `count` bytes of each row of a tile, in pieces of a constant size. The last
// piece may overlap the one before.
KILN_INLINE void copy_columns(char* output, size_t stride, const char* tile, tile_dims dims,
                              size_t count, const size_t piece) {
  KILN_ROLLED
  for (size_t first = 0; first < count; first += piece) {
    const size_t at = kiln_smaller(first, count - piece);
    char* to = output + at;
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++, to = kiln_opaque_offset(to, stride)) {
      memcpy(to, tile + i * dims.vectors * VF32_LANES + at, piece);
    }
  }
}

// In a narrow tile, one vector of bytes serves several rows.
KILN_INLINE void store_bytes(const tile_sums c, tile_dims dims, const gemm_pass* pass,
                             const float* scale, char* output, size_t stride) {
  const size_t count = dims.rows * dims.vectors, width = dims.vectors * VF32_LANES;
  vi8 bytes[MOST_ROWS];
  KILN_UNROLLED
  for (size_t first = 0; first < count; first += 4) {
    vi32 rounded[4];
    KILN_UNROLLED
    for (size_t q = 0; q < 4; q++) {
      const size_t i = kiln_smaller(first + q, count - 1);
      const vf32 factor = vf32_load(scale + i % dims.vectors * VF32_LANES);
      rounded[q] = vi32_round_far(vf32_mul(vi32_to_f32(c[i]), factor));
    }
    bytes[first / 4] = vi8_finish(rounded, pass->range);
  }

  if (pass->columns != width) {
    char partial[MOST_ROWS * VI8_BYTES];
    KILN_UNROLLED
    for (size_t first = 0; first < count; first += 4) {
      vi8_store(partial + first * VF32_LANES, bytes[first / 4]);
    }
    if (width > 8 && pass->columns >= 8) {
      copy_columns(output, stride, partial, dims, pass->columns, 8);
    } else {
      copy_columns(output, stride, partial, dims, pass->columns, 1);
    }
    return;
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, output = kiln_opaque_offset(output, stride)) {
    if (dims.vectors == 4) {
      vi8_store(output, bytes[i]);
      continue;
    }
#ifdef vi32_mmla
    if (dims.vectors % 2 == 0) {
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v += 2) {
        const size_t half = (i * dims.vectors + v) / 2;
        const vi8 both = bytes[half / 2];
        vst1_u8((uint8_t*)output + v * VF32_LANES,
                half % 2 == 0 ? vget_low_u8(both) : vget_high_u8(both));
      }
      continue;
    }
#endif
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      const size_t quarter = i * dims.vectors + v;
      vi8_store_quarter(output + v * VF32_LANES, bytes[quarter / 4], quarter % 4);
    }
  }
}

// ---- Passes

// `tiles` tiles of one size, from `row` down. One that would pass the last row moves up.
typedef void tile_run(const kiln_i8_gemm_kernel_args* args, gemm_pass* pass, size_t row,
                      size_t tiles);

KILN_INLINE void run_tiles(const kiln_i8_gemm_kernel_args* args, gemm_pass* pass, size_t row,
                           size_t tiles, const tile_dims dims) {
  for (; tiles != 0; tiles--, row += dims.rows) {
    row = kiln_smaller(row, args->m - dims.rows);
    tile_sums c;
    multiply_tile(c, dims, args, pass, row);
    const size_t at = row * args->output_stride + pass->column;
    if (args->scale != NULL) {
      store_bytes(c, dims, pass, args->scale + pass->column, (char*)args->output + at,
                  args->output_stride);
    } else {
      store_sums(c, dims, pass, (int32_t*)args->output + at, args->output_stride);
    }
  }
}

// The sizes of tile that a kernel has. There are few, since each takes long to compile.
typedef struct {
  tile_run *tallest, *lower, *one_row;  // as wide as a panel; `lower` has ROW_STEP rows fewer
  struct {
    tile_run* run;
    size_t rows;
  } narrow[MOST_VECTORS];  // by their vectors, for the last panel
} tile_sizes;

// Rows are shared between the two heights, because a short last tile would wait on its few sums:
// with at most 6 rows in a tile, 16 rows are 6 + 5 + 5.
KILN_INLINE void run_pass(const kiln_i8_gemm_kernel_args* args, gemm_pass* pass, tile_dims dims,
                          const tile_sizes* sizes) {
  const size_t m = args->m, vectors = (pass->columns + VF32_LANES - 1) / VF32_LANES;
  KILN_UNROLLED
  for (size_t v = 1; v < dims.vectors; v++) {
    const size_t rows = sizes->narrow[v].rows;
    if (vectors != v || m < rows) continue;
    sizes->narrow[v].run(args, pass, 0, (m + rows - 1) / rows);
    return;
  }
  const size_t lower_rows = dims.rows - ROW_STEP;
  if (m < lower_rows) {
    sizes->one_row(args, pass, 0, m);
    return;
  }
  const size_t tiles = (m + dims.rows - 1) / dims.rows;
  const size_t taller = (m - kiln_smaller(m, tiles * lower_rows)) / ROW_STEP;
  if (taller != 0) sizes->tallest(args, pass, 0, taller);
  if (taller != tiles) sizes->lower(args, pass, taller * dims.rows, tiles - taller);
  // If m is odd, whole pairs may have left the last row.
  if (ROW_STEP > 1 && tiles * lower_rows + taller * ROW_STEP < m)
    sizes->one_row(args, pass, m - 1, 1);
}

KILN_INLINE void run_panels(const kiln_i8_gemm_kernel_args* args, const tile_dims dims,
                            const tile_sizes* sizes) {
  const size_t width = dims.vectors * VF32_LANES;
  const size_t panel_bytes = args->pieces * args->k * kiln_type_bytes(dims.type) * width;
  const uint32_t tiles = (uint32_t)kiln_smaller((args->m + dims.rows - 1) / dims.rows, 256);
  gemm_pass pass;
  pass.b = args->packed;
  pass.ahead_step = ((uint32_t)(width * STEP_BYTES) + tiles - 1) / tiles;
  pass.range = vi8_range_of(args->zero_point, args->min, args->max);
  for (pass.column = 0; pass.column < args->n; pass.column += width, pass.b += panel_bytes) {
    pass.columns = kiln_smaller(args->n - pass.column, width);
    pass.ahead = (uintptr_t)pass.b + panel_bytes;
    run_pass(args, &pass, dims, sizes);
  }
}

#endif  // KILN_I8_GEMM_TILES_H
