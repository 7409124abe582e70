// Takes one or two matrices of bytes through a function, a vector at a time.
#ifndef KILN_I8_ELEMENTWISE_BLOCKS_H
#define KILN_I8_ELEMENTWISE_BLOCKS_H

#include <kiln/simd/i8.h>

typedef struct {
  size_t rows, length;
  const uint8_t *a, *b;  // a function of one operand gives it as both
  uint8_t* output;
  size_t a_stride, b_stride, output_stride;
  bool b_is_per_row;
} matrices;

typedef vi8 block_function(const void* constants, vi8 a, vi8 b);

// The last block may overlap the one before it. It is loaded first, in case the work is in place.
KILN_INLINE void map_row(matrices m, block_function* function, const void* constants) {
  const size_t width = kiln_smaller(m.length, VI8_BYTES), last = m.length - width;
  const vi8 last_a = vi8_load_part(m.a + last, width);
  const vi8 last_b = m.b_is_per_row ? vi8_splat(*m.b) : vi8_load_part(m.b + last, width);
  for (size_t i = 0; i < last; i += VI8_BYTES) {
    const vi8 b = m.b_is_per_row ? last_b : vi8_load(m.b + i);
    vi8_store(m.output + i, function(constants, vi8_load(m.a + i), b));
  }
  vi8_store_part(m.output + last, function(constants, last_a, last_b), width);
}

KILN_INLINE void map_blocks(matrices m, block_function* function, const void* constants) {
  const bool b_runs_on = m.b_stride == (m.b_is_per_row ? 0 : m.length);
  if (m.a_stride == m.length && m.output_stride == m.length && b_runs_on) {
    m.length *= m.rows;
    m.rows = 1;
  }
  for (size_t r = 0; r < m.rows; r++) {
    matrices row = m;
    row.a += r * m.a_stride, row.b += r * m.b_stride, row.output += r * m.output_stride;
    map_row(row, function, constants);
  }
}

#endif  // KILN_I8_ELEMENTWISE_BLOCKS_H
