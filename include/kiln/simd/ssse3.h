// The vector layer on SSSE3: SSE2 with byte shuffles. See kiln/simd/common.h.
#ifndef KILN_SIMD_SSSE3_H
#define KILN_SIMD_SSSE3_H

#include <kiln/simd/attributes.h>
#include <tmmintrin.h>

#define vf32_slide(a, b, n) \
  _mm_castsi128_ps(_mm_alignr_epi8(_mm_castps_si128(b), _mm_castps_si128(a), 4 * (n)))

// `bytes` holds bytes 0 to 7 of four pixels, then bytes 4 to 11. Indices with the top bit set give
// 0.
KILN_INLINE __m128 ssse3_channel(__m128i bytes, int channel) {
  const __m128i indices =
      _mm_setr_epi32(channel - 256, channel - 253, channel - 246, channel - 243);
  return _mm_cvtepi32_ps(_mm_shuffle_epi8(bytes, indices));
}

#define vf32_load_u8x3 vf32_load_u8x3
KILN_INLINE void vf32_load_u8x3(const uint8_t* p, __m128 channels[3]) {
  const __m128i bytes = _mm_unpacklo_epi64(_mm_loadu_si64(p), _mm_loadu_si64(p + 4));
  channels[0] = ssse3_channel(bytes, 0);
  channels[1] = ssse3_channel(bytes, 1);
  channels[2] = ssse3_channel(bytes, 2);
}

#include <kiln/simd/sse2.h>

#endif  // KILN_SIMD_SSSE3_H
