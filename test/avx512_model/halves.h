// The part of immintrin.h that reads floats of 16 bits.

static inline float model_f16(const uint8_t bytes[2]) {
  const int exponent = bytes[1] >> 2 & 31, mantissa = (bytes[1] & 3) << 8 | bytes[0];
  const float magnitude = exponent == 31  ? (mantissa != 0 ? NAN : INFINITY)
                          : exponent == 0 ? ldexpf((float)mantissa, -24)
                                          : ldexpf((float)(1024 + mantissa), exponent - 25);
  return bytes[1] >> 7 ? -magnitude : magnitude;
}

LANEWISE(_mm512_cvtph_ps(__m256i a), f, model_f16(a.b + 2 * n))

static inline float model_flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

static inline float model_bf16(int16_t half) {
  const uint32_t bits = (uint32_t)(uint16_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return model_flushed(value);
}

// The second product of each lane comes first.
MODEL __m512 _mm512_dpbf16_ps(__m512 sums, __m512 a, __m512 b) {
  for (int n = 31; n >= 0; n--) {
    const float sum = model_flushed(sums.f[n / 2]);
    sums.f[n / 2] = model_flushed(fmaf(model_bf16(a.h[n]), model_bf16(b.h[n]), sum));
  }
  return sums;
}
