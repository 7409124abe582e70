#include <immintrin.h>
#include <kiln/simd/sse2.h>

#define ones_of(byte) _mm_popcnt_u32(byte)
