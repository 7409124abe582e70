// Steps on the low half of a vector, whose high half may come out as anything. Some CPUs, such as
// Zen 4, take twice as long over 16 lanes as over 8; on the others these cost the same.

#if VF32_LANES == 16 && defined(__AVX512F__)
KILN_INLINE vf32 half_accumulate(vf32 a, vf32 b, vf32 c) {
#ifdef __clang__  // which misnames the half of a register from zmm16 on
  return _mm512_castps256_ps512(_mm256_fmadd_ps(
      _mm512_castps512_ps256(a), _mm512_castps512_ps256(b), _mm512_castps512_ps256(c)));
#else
  __asm__("vfmadd231ps {%t1, %t2, %t0|%t0, %t2, %t1}" : "+v"(c) : "v"(a), "v"(b));
  return c;
#endif
}

KILN_INLINE vf32 half_splat(float x) { return _mm512_castps256_ps512(_mm256_set1_ps(x)); }

KILN_INLINE void half_store_tail(float* p, vf32 v, vtail tail) {
  _mm256_mask_storeu_ps(p, (__mmask8)tail, _mm512_castps512_ps256(v));
}
#else
#define half_accumulate vf32_accumulate
#define half_splat vf32_splat
#define half_store_tail vf32_store_tail
#endif
