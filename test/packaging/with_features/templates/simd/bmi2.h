#include <immintrin.h>
#include <kiln/simd/sse2.h>

// Compiles only with the flags of both this feature and the one that it needs.
#define ones_of(byte) _mm_popcnt_u32(_pext_u32(0xFF, byte))
