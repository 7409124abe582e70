// The product of rows of bytes or bf16 and packed weights. Panels of 64 columns, with a word of
// each column side by side, are laid out as tiles need them already.
//
// A row of `a` comes in pieces that lie anywhere. They are copied end to end, a block at a time, so
// that short pieces waste nothing. Zeros fill up the last step, in a and in b alike.
//
//     pieces     [ 24 ][ 24 ][ 24 ]
//     the copy   [ step of 64    ][ 8 | zeros      ]
#ifndef KILN_SIMD_AMX_PACKED_H
#define KILN_SIMD_AMX_PACKED_H

#include <kiln/simd/amx/square.h>

enum {
  AMX_BLOCK_BYTES = 1024,  // of a row, so that a band's copy stays in the first-level cache
  AMX_COPY_STRIDE = AMX_BLOCK_BYTES + AMX_ROW_BYTES,  // since whole vectors are stored
};

// The functions and the type are constants.
typedef struct {
  kiln_type type;  // of a
  size_t m, n, pieces;
  size_t piece_bytes;  // in `packed`, each piece is filled up to whole words
  const char* packed;
  const void* args;
  const void* (*find_piece)(const void* args, size_t row, size_t piece);
  void (*finish)(const void* args, const amx_sums* sums, size_t row, size_t rows, size_t column,
                 size_t columns);
} amx_packed_product;

// Some rows of a, and some bytes of each.
typedef struct {
  size_t row, rows, first, bytes;
} amx_block;

KILN_INLINE size_t amx_whole_words(size_t bytes) { return (bytes + 3) / 4 * 4; }

KILN_INLINE void amx_copy_rows(const amx_packed_product p, amx_block block,
                               char (*copy)[AMX_COPY_STRIDE]) {
  const size_t pitch = amx_whole_words(p.piece_bytes);
  size_t piece = block.first / pitch, skipped = block.first % pitch;
  for (size_t done = 0; done < block.bytes; done += pitch - skipped, piece++, skipped = 0) {
    const size_t bytes = kiln_smaller(p.piece_bytes - skipped, block.bytes - done);
    for (size_t i = 0; i < block.rows; i++) {
      const char* from = (const char*)p.find_piece(p.args, block.row + i, piece) + skipped;
      size_t at = 0;
      for (; at + VI8_BYTES < bytes; at += VI8_BYTES)
        vi8_store(&copy[i][done + at], vi8_load(from + at));
      vi8_store(&copy[i][done + at], vi8_load_tail(from + at, bytes - at));
    }
  }
  for (size_t i = 0; i < block.rows; i++) vi8_store(&copy[i][block.bytes], vi8_splat(0));
}

// Adds a block to the sums of a panel, whose weights for it start at b.
KILN_INLINE void amx_multiply_block(const kiln_type type, amx_block block, const char* a,
                                    const char* b, size_t step_bytes, size_t columns,
                                    amx_sums* sums) {
  const size_t rest = block.bytes % step_bytes, whole = block.bytes - rest;
  _Alignas(AMX_ROW_BYTES) char last[AMX_ROWS * AMX_PANEL_BYTES];
  for (size_t at = 0; rest != 0 && at < sizeof last; at += VI8_BYTES) {
    vi8_store(last + at,
              at < rest * AMX_PANEL ? vi8_load(b + whole * AMX_PANEL + at) : vi8_splat(0));
  }
  for (size_t j = 0; j < columns; j += AMX_SQUARE) {
    const amx_square square = amx_square_for(block.rows, columns - j);
    if (block.first == 0) amx_zero_sums();
    if (block.first != 0) amx_load_sums(square, sums, j);
    for (size_t at = 0; at < block.bytes; at += step_bytes) {
      amx_step(type, square, a + at, AMX_COPY_STRIDE,
               (at < whole ? b + at * AMX_PANEL : last) + 4 * j);
    }
    amx_store_sums(square, sums, j);
  }
}

// Rows of one block are copied once for all the panels.
KILN_INLINE void amx_multiply_packed(const amx_packed_product p) {
  const size_t depth = p.pieces * amx_whole_words(p.piece_bytes);
  const size_t step_bytes = kiln_smaller(depth, AMX_ROW_BYTES);
  _Alignas(AMX_ROW_BYTES) char copy[AMX_BAND][AMX_COPY_STRIDE];
  amx_sums sums;
  amx_config callers;
  amx_borrow(&callers, step_bytes);
  for (size_t row = 0; row < p.m; row += AMX_BAND) {
    amx_block block = {row, kiln_smaller(p.m - row, AMX_BAND)};
    for (size_t column = 0; column < p.n; column += AMX_PANEL) {
      const size_t columns = kiln_smaller(p.n - column, AMX_PANEL);
      for (block.first = 0; block.first < depth; block.first += AMX_BLOCK_BYTES) {
        block.bytes = kiln_smaller(depth - block.first, AMX_BLOCK_BYTES);
        if (column == 0 || depth > AMX_BLOCK_BYTES) amx_copy_rows(p, block, copy);
        const char* b = p.packed + column * depth + block.first * AMX_PANEL;
        amx_multiply_block(p.type, block, (const char*)copy, b, step_bytes, columns, &sums);
      }
      p.finish(p.args, &sums, row, block.rows, column, columns);
    }
  }
  amx_give_back(&callers);
}

#endif  // KILN_SIMD_AMX_PACKED_H
