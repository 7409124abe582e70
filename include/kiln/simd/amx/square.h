// How every AMX kernel uses the eight tiles: four hold a square of sums, and four the operands.
//
//                 +---+---+                 A band is up to 32 rows of the output, and a panel up
//                 to
//               b | 6 | 7 |                 64 columns, so the two meet in one or two squares.
//           a     +---+---+
//         +---+   +---+---+ - - - +         Tiles are always loaded whole, which could read past a
//         | 4 |   | 0 | 1 |       :         tensor. So kernels copy such parts to the stack first.
//         +---+   +---+---+       : band    Rows and columns past the end of that copy make sums
//         | 5 |   | 2 | 3 |       :         that nothing reads.
//         +---+   +---+---+ - - - +
//                       panel
#ifndef KILN_SIMD_AMX_SQUARE_H
#define KILN_SIMD_AMX_SQUARE_H

#include <kiln/simd/amx.h>
#include <kiln/simd/i8.h>
#include <kiln/simd/tile.h>

enum {
  AMX_BAND = 2 * AMX_ROWS,
  AMX_SQUARE = 2 * VF32_LANES,
  AMX_PANEL = 2 * AMX_SQUARE,
  AMX_PANEL_BYTES = 4 * AMX_PANEL,  // a row of b, or of the sums
};

typedef union {
  _Alignas(AMX_ROW_BYTES) float floats[AMX_BAND][AMX_PANEL];
  int32_t integers[AMX_BAND][AMX_PANEL];
} amx_sums;

// ---- Borrowing the tiles. Anybody may have changed them since the last call.

// Configures steps of `step_bytes` in each row of a: a multiple of 4, up to AMX_ROW_BYTES.
KILN_INLINE void amx_borrow(amx_config* callers, size_t step_bytes) {
  amx_store_config(callers);
  amx_config own = {.palette = 1};
  KILN_UNROLLED
  for (size_t tile = 0; tile < 8; tile++) {
    own.row_bytes[tile] = (uint16_t)(tile == 4 || tile == 5 ? step_bytes : AMX_ROW_BYTES);
    own.rows[tile] = (uint8_t)(tile >= 6 ? step_bytes / 4 : AMX_ROWS);
  }
  amx_load_config(&own);
}

// Tiles that stay in use would slow down every switch of threads, and keep the core from sleeping.
KILN_INLINE void amx_give_back(const amx_config* callers) {
  if (callers->palette != 0) {
    amx_load_config(callers);
  } else {
    amx_release();
  }
}

// ---- A square

// Whether it needs its lower tiles, and those on its right.
typedef struct {
  bool tall, wide;
} amx_square;

KILN_INLINE amx_square amx_square_for(size_t rows, size_t columns) {
  return (amx_square){rows > AMX_ROWS, columns > VF32_LANES};
}

#define AMX_MOVE_SUMS(move, square, sums, column)                                  \
  do {                                                                             \
    const size_t right = (column) + VF32_LANES;                                    \
    move(0, &(sums)->floats[0][column], AMX_PANEL_BYTES);                          \
    if ((square).wide) move(1, &(sums)->floats[0][right], AMX_PANEL_BYTES);        \
    if (!(square).tall) break;                                                     \
    move(2, &(sums)->floats[AMX_ROWS][column], AMX_PANEL_BYTES);                   \
    if ((square).wide) move(3, &(sums)->floats[AMX_ROWS][right], AMX_PANEL_BYTES); \
  } while (false)

KILN_INLINE void amx_zero_sums(void) {
  amx_zero(0);
  amx_zero(1);
  amx_zero(2);
  amx_zero(3);
}

KILN_INLINE void amx_load_sums(amx_square square, const amx_sums* sums, size_t column) {
  AMX_MOVE_SUMS(amx_load, square, sums, column);
}

KILN_INLINE void amx_store_sums(amx_square square, amx_sums* sums, size_t column) {
  AMX_MOVE_SUMS(amx_store, square, sums, column);
}

#define AMX_DOT_OF(type, c, a, b)                   \
  do {                                              \
    if ((type) == KILN_U8) amx_dot_u8(c, a, b);     \
    if ((type) == KILN_I8) amx_dot_i8(c, a, b);     \
    if ((type) == KILN_BF16) amx_dot_bf16(c, a, b); \
  } while (false)

// Adds one step to the sums. `type` is that of a, and a constant. If a or b is NULL, that of the
// step before is used again. Each load comes as late as it can, since it waits for the products
// that still read its tile.
KILN_INLINE void amx_step(const kiln_type type, amx_square square, const char* a, size_t a_stride,
                          const char* b) {
  if (a != NULL) amx_load(4, a, a_stride);
  if (b != NULL) amx_load(6, b, AMX_PANEL_BYTES);
  AMX_DOT_OF(type, 0, 4, 6);
  if (square.wide && b != NULL) amx_load(7, b + AMX_ROW_BYTES, AMX_PANEL_BYTES);
  if (square.wide) AMX_DOT_OF(type, 1, 4, 7);
  if (!square.tall) return;
  if (a != NULL) amx_load(5, a + AMX_ROWS * a_stride, a_stride);
  AMX_DOT_OF(type, 2, 5, 6);
  if (square.wide) AMX_DOT_OF(type, 3, 5, 7);
}

// ---- Sums of floats

// Where a band's sums go: output = clamp(sum + bias + residual). The pointers are at its first
// element.
typedef struct {
  vf32_epilogue to;
  const float *column_bias, *row_bias;  // optional
} amx_ending;

// The same, from some rows and columns further on.
KILN_INLINE amx_ending amx_ending_at(amx_ending end, size_t row, size_t column) {
  end.to.output += row * end.to.stride + column;
  if (end.to.residual != NULL) end.to.residual += row * end.to.stride + column;
  if (end.column_bias != NULL) end.column_bias += column;
  if (end.row_bias != NULL) end.row_bias += row;
  return end;
}

KILN_NOINLINE void amx_finish_floats(const amx_sums* sums, size_t rows, size_t columns,
                                     const amx_ending* end) {
  const kiln_clamp clamp = *end->to.clamp;  // a copy, which the stores cannot change
  vf32_epilogue to = {end->to.output, end->to.residual, end->to.stride, &clamp, .partial = true};
  const float* row_bias = end->row_bias;
  for (size_t j = 0; j < columns; j += VF32_LANES) {
    to.tail = vtail_first(kiln_smaller(columns - j, VF32_LANES));
    vf32 bias = end->column_bias ? vf32_load_tail(end->column_bias + j, to.tail) : vf32_zero();
    for (size_t i = 0; i < rows; i++) {
      if (row_bias != NULL) bias = vf32_splat(row_bias[i]);
      vf32_finish(vf32_add(vf32_load(&sums->floats[i][j]), bias), to, i * to.stride + j);
    }
  }
}

#endif  // KILN_SIMD_AMX_SQUARE_H
