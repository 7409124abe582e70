// Each row of the input is first turned into *cells*: vectors, with a channel in each lane, that
// hold as many neighbouring columns as a dot product takes. A new cell starts at every other
// column. Padding is filled in on the way. The weights are shifted to match, into one of a few
// *phases*.
//
// Without a byte dot product, a cell is two columns as int16_t. For a window of 3 at a stride of 1:
//
//   cells 0 and 1     c0  c1 | c2  c3
//   output 0          w0  w1 | w2  0
//   output 1          0   w0 | w1  w2
//
// With one, a cell is four columns. Column c keeps to byte c % 4, so that each cell is the one
// before with two bytes replaced:
//
//   cell 0            c0  c1  c2  c3          cell 1            c4  c5  c2  c3
//   output 0          w0  w1  w2  0           output 2          w2  0   w0  w1
//   output 1          0   w0  w1  w2          output 3          w1  w2  0   w0
#ifndef KILN_I8_DWCONV_CELLS_H
#define KILN_I8_DWCONV_CELLS_H

#include "input.h"

#if defined(vi32_dot4_signed)
enum { CELL_COLUMNS = 4, CELLS_ARE_SIGNED = true };
#define add_products vi32_dot4_signed
#elif defined(vi32_dot4)
enum { CELL_COLUMNS = 4, CELLS_ARE_SIGNED = false };
#define add_products vi32_dot4
#else
enum { CELL_COLUMNS = 2, CELLS_ARE_SIGNED = true };
#define add_products vi32_dot2
#endif

enum { MAX_VECTORS = 4, MAX_WIDTH = 7, MAX_GROUPS = 4 };

// A window takes GROUPS cells of each row, and each group has weights for every phase.
#define GROUPS(width, stride) (((size_t)(width) + (stride) % 2 + CELL_COLUMNS - 1) / CELL_COLUMNS)
#define PHASES(stride) ((size_t)CELL_COLUMNS / (stride))
#define WEIGHTS_IN_ROW(width, stride) (PHASES(stride) * GROUPS(width, stride))
#define CELLS_UNDER(outputs, width, stride) \
  ((((size_t)(outputs) - 1) * (stride) + (GROUPS(width, stride) - 1) * CELL_COLUMNS) / 2 + 1)

// The vectors of channels that are worked on together. The last may overlap the one before it.
typedef struct {
  size_t count, offsets[MAX_VECTORS];  // from the first
} vector_list;

// Takes in the columns at `left` and `right`. `half` says which two bytes of four they replace.
KILN_INLINE vi8 with_columns(vi8 cell, const size_t half, const uint8_t* left, const uint8_t* right,
                             bool is_signed) {
  return CELL_COLUMNS == 4 ? vi8_load_pair(cell, half, left, right)
                           : vi16_load_pair(left, right, is_signed);
}

// A byte dot product takes one type. Flipping the other shifts the zero point too, so it cancels.
KILN_INLINE vi8 as_operand(vi8 cell, bool is_signed) {
  return CELL_COLUMNS == 4 && is_signed != CELLS_ARE_SIGNED ? vi8_xor(cell, vi8_splat(0x80)) : cell;
}

KILN_INLINE vi8 padding_cell(const uint8_t* padding, bool is_signed) {
  return as_operand(with_columns(vi8_load(padding), 0, padding, padding, is_signed), is_signed);
}

// Where a row's next two columns are. The address is an integer, since it may lie in the padding.
typedef struct {
  size_t column;
  uintptr_t address;
} cursor;

// Takes the next two columns into each vector's latest cell.
KILN_INLINE void take_columns(vi8 latest[MAX_VECTORS], const size_t half, input_row row,
                              cursor* next, vector_list vectors, const bool is_signed) {
  const uint8_t* left = kiln_opaque_address(next->address);
  const uint8_t* right = kiln_opaque_address(next->address + row.pixel_stride);
  if (!KILN_LIKELY(next->column < row.width - 1))
    left = pixel_at(row, next->column), right = pixel_at(row, next->column + 1);
  next->column += 2;
  next->address += 2 * row.pixel_stride;
  KILN_UNROLLED
  for (size_t v = 0; v < MAX_VECTORS; v++) {
    if (v >= vectors.count) break;
    const size_t at = vectors.offsets[v];
    latest[v] = with_columns(latest[v], half, left + at, right + at, is_signed);
  }
}

// Returns the next place.
KILN_INLINE vi8* store_cells(vi8* cells, const vi8 latest[MAX_VECTORS], size_t count,
                             const bool is_signed) {
  KILN_UNROLLED
  for (size_t v = 0; v < MAX_VECTORS; v++) {
    if (v >= count) break;
    cells[v] = as_operand(latest[v], is_signed);
  }
  return cells + MAX_VECTORS;
}

// `count` cells of each vector, from `column` on. Cell j of vector v is cells[j * MAX_VECTORS + v].
KILN_INLINE void make_cells(input_row row, size_t column, size_t count, vector_list vectors,
                            const bool is_signed, vi8* cells) {
  const vi8* end = cells + count * MAX_VECTORS;
  cursor next = {column, (uintptr_t)row.first + column * row.pixel_stride};
  vi8 latest[MAX_VECTORS] = {vi8_splat(0), vi8_splat(0), vi8_splat(0), vi8_splat(0)};
  if (CELL_COLUMNS == 4) take_columns(latest, 0, row, &next, vectors, is_signed);
  do {
    take_columns(latest, 1, row, &next, vectors, is_signed);
    cells = store_cells(cells, latest, vectors.count, is_signed);
    if (CELL_COLUMNS == 4 && cells != end) {
      take_columns(latest, 0, row, &next, vectors, is_signed);
      cells = store_cells(cells, latest, vectors.count, is_signed);
    }
  } while (cells != end);
}

// One row of a window's weights, as [phase][group].
KILN_INLINE void make_weights(const int8_t* taps, size_t tap_stride, const size_t width,
                              const size_t stride, vi8* weights) {
  const size_t groups = GROUPS(width, stride), bits = 32 / CELL_COLUMNS;
  words shifted[2][MAX_GROUPS] = {{{0}}};  // for windows that start at an even and an odd column
  KILN_UNROLLED
  for (size_t t = 0; t < width; t++) {
    const words wide = (words)load_bytes(taps + t * tap_stride, CELL_COLUMNS == 2).all32;
    const words tap = CELL_COLUMNS == 2 ? wide & 0xFFFF : wide;
    KILN_UNROLLED
    for (size_t odd = 0; odd < 2; odd += stride)
      shifted[odd][(odd + t) / CELL_COLUMNS] |= tap << (odd + t) % CELL_COLUMNS * bits;
  }
  KILN_UNROLLED
  for (size_t i = 0; i < WEIGHTS_IN_ROW(width, stride); i++) {
    const size_t start = i / groups * stride;
    const words plain = shifted[start % 2][i % groups];
    const words rotated = start < 2 ? plain : plain << 16 | plain >> 16;
    weights[i] = vi8_load(&rotated);
  }
}

#endif  // KILN_I8_DWCONV_CELLS_H
