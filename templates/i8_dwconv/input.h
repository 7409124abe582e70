// How both algorithms read the input and the weights.
#ifndef KILN_I8_DWCONV_INPUT_H
#define KILN_I8_DWCONV_INPUT_H

#include <kiln/simd/i8.h>

typedef kiln_i8_dwconv_kernel_args layer;

// Lanes in the compiler's own vector type, which has C's operators.
typedef uint32_t words __attribute__((vector_size(VI8_BYTES)));

// VF32_LANES bytes, widened.
KILN_INLINE vi8_bits load_bytes(const void* p, bool is_signed) {
  vi8_bits bits;
  vi32_store(bits.lanes, is_signed ? vi32_load_i8(p) : vi32_load_u8(p));
  return bits;
}

// A row of the input, at some channel.
typedef struct {
  const uint8_t* first;
  size_t width, pixel_stride;
  const uint8_t* padding;  // a pixel of zero points
} input_row;

// A column to the left of the input has wrapped round, and so is huge.
KILN_INLINE const uint8_t* pixel_at(input_row row, size_t column) {
  return column < row.width ? row.first + column * row.pixel_stride : row.padding;
}

#endif  // KILN_I8_DWCONV_INPUT_H
