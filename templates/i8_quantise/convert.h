// Both conversions go by blocks: four vectors of floats, or one of bytes.
#ifndef KILN_I8_QUANTISE_CONVERT_H
#define KILN_I8_QUANTISE_CONVERT_H

#include <kiln/simd/i8.h>

// Constants, from which the compiler makes each kernel.
typedef struct {
  enum { QUANTISE, DEQUANTISE } direction;
  kiln_type type;
  kiln_layout layout;
} conversion;

typedef struct {
  const void* input;
  void* output;
  const float* scale;
  const int32_t* zero_point;
} operands;

KILN_INLINE size_t input_bytes(conversion how, size_t count) {
  return how.direction == QUANTISE ? count * sizeof(float) : count;
}
KILN_INLINE size_t output_bytes(conversion how, size_t count) {
  return how.direction == QUANTISE ? count : count * sizeof(float);
}

KILN_INLINE vf32 scale_at(conversion how, operands row, size_t i) {
  return how.layout == KILN_NHWC ? vf32_load(row.scale + i) : vf32_splat(*row.scale);
}
KILN_INLINE vi32 zero_point_at(conversion how, operands row, size_t i) {
  if (row.zero_point == NULL) return vi32_splat(0);
  return how.layout == KILN_NHWC ? vi32_load(row.zero_point + i) : vi32_splat(*row.zero_point);
}

// It divides, because a product with the reciprocal can fall on the other side of a tie.
KILN_INLINE void quantise_block(conversion how, operands row, size_t first) {
  vi32 whole[4];
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    const size_t i = first + v * VF32_LANES;
    const vf32 scaled = vf32_div(vf32_load((const float*)row.input + i), scale_at(how, row, i));
    whole[v] = vi32_quantise(scaled, zero_point_at(how, row, i));
  }
  vi8_store((char*)row.output + first,
            how.type == KILN_I8 ? vi8_narrow_i8(whole) : vi8_narrow_u8(whole));
}

KILN_INLINE void dequantise_block(conversion how, operands row, size_t first) {
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    const size_t i = first + v * VF32_LANES;
    const vi32 whole = how.type == KILN_I8 ? vi32_load_i8((const int8_t*)row.input + i)
                                           : vi32_load_u8((const uint8_t*)row.input + i);
    vf32_store((float*)row.output + i,
               vi32_dequantise(whole, zero_point_at(how, row, i), scale_at(how, row, i)));
  }
}

KILN_INLINE void convert_block(conversion how, operands row, size_t first) {
  if (how.direction == QUANTISE) {
    quantise_block(how, row, first);
  } else {
    dequantise_block(how, row, first);
  }
}

// A row that is shorter than a block goes through copies that are long enough.
KILN_INLINE void convert_short_row(conversion how, operands row, size_t length) {
  float input[VI8_BYTES], output[VI8_BYTES], scale[VI8_BYTES];
  int32_t zero_point[VI8_BYTES];
  operands staged = {input, output, row.scale, row.zero_point};
  memset(input, 0, input_bytes(how, VI8_BYTES));
  memcpy(input, row.input, input_bytes(how, length));
  if (how.layout == KILN_NHWC) {
    for (size_t i = 0; i < VI8_BYTES; i++) scale[i] = 1.0f, zero_point[i] = 0;
    memcpy(scale, row.scale, length * sizeof *scale);
    if (row.zero_point != NULL) memcpy(zero_point, row.zero_point, length * sizeof *zero_point);
    staged.scale = scale, staged.zero_point = zero_point;
  }
  convert_block(how, staged, 0);
  memcpy(row.output, output, output_bytes(how, length));
}

KILN_INLINE void convert_row(conversion how, operands row, size_t length) {
  if (length < VI8_BYTES) {
    convert_short_row(how, row, length);
    return;
  }
  // The last block may overlap the one before it.
  const size_t last = length - VI8_BYTES;
  for (size_t i = 0; i < length; i += VI8_BYTES) convert_block(how, row, kiln_smaller(i, last));
}

KILN_INLINE void convert_rows(conversion how, operands first, size_t rows, size_t length) {
  for (size_t r = 0; r < rows; r++) {
    operands row = first;
    row.input = (const char*)first.input + input_bytes(how, r * length);
    row.output = (char*)first.output + output_bytes(how, r * length);
    float scale;  // a plane's pair is copied, so that stores cannot alias it
    int32_t zero_point;
    if (how.layout == KILN_NCHW) {
      scale = first.scale[r];
      zero_point = first.zero_point != NULL ? first.zero_point[r] : 0;
      row.scale = &scale, row.zero_point = &zero_point;
    }
    convert_row(how, row, length);
  }
}

#endif  // KILN_I8_QUANTISE_CONVERT_H
