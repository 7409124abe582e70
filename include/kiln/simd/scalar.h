// The vector layer in plain C, one lane wide. See kiln/simd/common.h.
#ifndef KILN_SIMD_SCALAR_H
#define KILN_SIMD_SCALAR_H

#include <kiln/simd/attributes.h>

#define VF32_LANES 1
typedef float vf32;
typedef bool vmask;

KILN_INLINE vf32 vf32_load(const float* p) { return *p; }
KILN_INLINE void vf32_store(float* p, vf32 v) { *p = v; }
KILN_INLINE vf32 vf32_splat(float x) { return x; }
KILN_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
KILN_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
KILN_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
KILN_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
KILN_INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
KILN_INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }
KILN_INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return mask ? yes : no; }

// Adding 2^23 + 127 leaves the biased exponent in the low bits, with no conversion that NaN could
// make undefined.
KILN_INLINE vf32 vf32_exp2i(vf32 n) {
  float value = n + 8388735.0f;
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits <<= 23;
  memcpy(&value, &bits, sizeof bits);
  return value;
}

// A tail of one lane is the whole vector.
#define vf32_load_tail(p, tail) ((void)(tail), vf32_load(p))
#define vf32_store_tail(p, v, tail) ((void)(tail), vf32_store(p, v))

#define vf32_gather_u8 vf32_gather_u8
KILN_INLINE void vf32_gather_u8(const uint8_t* p, const uint32_t* offsets, size_t count,
                                vf32 bytes[4]) {
  KILN_UNROLLED
  for (size_t c = 0; c < count; c++) bytes[c] = (float)p[*offsets + c];
}

#include <kiln/simd/common.h>

#endif  // KILN_SIMD_SCALAR_H
