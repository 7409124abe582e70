// The vector layer for unsigned nibbles, two to each byte of a vi8. Include it after an ISA's
// header.
#ifndef KILN_SIMD_I4_H
#define KILN_SIMD_I4_H

#include <kiln/simd/i8.h>

// A vector's bits as unsigned lanes, whose shifts bring in zeros.
typedef union {
  float floats[VF32_LANES];
  uint32_t words __attribute__((vector_size(VI8_BYTES)));
} vi4_bits;

// The low nibble of each byte if the constant `half` is 0, and the high one if it is 1.
KILN_INLINE vi8 vi4_half(vi8 v, size_t half) {
#ifdef KILN_SIMD_I8_NEON_H  // which can shift bytes
  return half == 0 ? vandq_u8(v, vdupq_n_u8(0xF)) : vshrq_n_u8(v, 4);
#else
  vi4_bits bits;
  vi8_store(&bits, v);
  bits.words = bits.words >> (unsigned)(4 * half) & 0x0F0F0F0Fu;
  return vi8_load(&bits);
#endif
}

// Floats from here up are 1 apart, so a nibble becomes one without a conversion.
#define VI4_OFFSET 0x1p23f

// VI4_OFFSET plus that half of one byte of each lane. `byte` and `half` are constants.
KILN_INLINE vf32 vi4_offset_f32(vi8 v, size_t byte, size_t half) {
  vi4_bits bits;
  vi8_store(&bits, v);
  bits.words = (bits.words >> (unsigned)(8 * byte + 4 * half) & 0xFu) | 0x4B000000u;
  return vf32_load(bits.floats);
}

// The same for the vector at p. Up to three bytes after it may be read too.
KILN_INLINE vf32 vi4_load_offset_f32(const char* p, size_t byte, size_t half) {
#ifdef KILN_SIMD_NEONFMA_H
  // The load moves the byte, and one instruction replaces the other bits. Compilers would take two.
  vi8 v = vi8_load(p + byte);
  if (half == 1) v = vshrq_n_u8(v, 4);
  __asm__("bif %0.16b, %1.16b, %2.16b"
          : "+w"(v)
          : "w"(vf32_splat(VI4_OFFSET)), "w"(vi32_splat(0xF)));
  return vreinterpretq_f32_u8(v);
#else
  return vi4_offset_f32(vi8_load(p), byte, half);
#endif
}

// A tally is a sum in the form that is cheapest to add to. It starts as vi32_splat(0).
//
//   vi4_dot(tally, nibbles, word)   adds the four products of each lane's nibbles, from vi4_half(),
//                                   and the word's signed bytes, which are from -127 to 127
//   vi4_total(tally)                the sum, exact for up to VI4_MOST_PRODUCTS products a lane
#if (defined(KILN_SIMD_AVX2_H) || defined(KILN_SIMD_AVX512_H)) && !defined(vi32_dot4)
// Without VNNI a lane holds two sums of 16 bits, which halves the multiplications.
#define VI4_MOST_PRODUCTS 32
KILN_INLINE vi32 vi4_dot(vi32 tally, vi8 nibbles, vword word) {
#ifdef KILN_SIMD_AVX512_H
  const vi8 pairs = _mm512_maddubs_epi16(nibbles, word);
#else
  const vi8 pairs = _mm256_maddubs_epi16(nibbles, word);
#endif
#if defined(__AVX512F__) || !defined(KILN_SIMD_AVX512_H)  // gcc would copy the tally in a loop
  __asm__("vpaddw {%1, %0, %0|%0, %0, %1}" : "+v"(tally) : "v"(pairs));
  return tally;
#else
  return vi16_add(tally, pairs);
#endif
}
KILN_INLINE vi32 vi4_total(vi32 tally) {
#ifdef KILN_SIMD_AVX512_H
  return _mm512_madd_epi16(tally, vi16_splat(1));
#else
  return _mm256_madd_epi16(tally, vi16_splat(1));
#endif
}
#else
#define VI4_MOST_PRODUCTS (1 << 20)
KILN_INLINE vi32 vi4_dot(vi32 tally, vi8 nibbles, vword word) {
#if defined(KILN_SIMD_NEONDOT_H) && defined(__clang__)  // which would spill the tallies
  return vi32_compute_now(vi32_dot4_signed_word(tally, word, nibbles));
#elif defined(KILN_SIMD_NEONDOT_H)                      // gcc would copy them
  __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(tally) : "w"(nibbles), "w"(word));
  return tally;
#elif defined(vi32_dot4_signed)
  return vi32_dot4_signed_word(tally, word, nibbles);
#elif defined(KILN_SIMD_I8_NEON_H) && defined(__aarch64__)  // two products fit in 16 bits
  const int8x16_t a = vreinterpretq_s8_u8(vword_spread(word)), b = vreinterpretq_s8_u8(nibbles);
  const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
  return vi32_compute_now(vpadalq_s16(tally, vpaddq_s16(low, vmull_high_s8(a, b))));
#else
  return vi32_dot4(tally, nibbles, vword_spread(word));
#endif
}
KILN_INLINE vi32 vi4_total(vi32 tally) { return tally; }
#endif

#endif  // KILN_SIMD_I4_H
