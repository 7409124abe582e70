#include <kiln/simd/sse2.h>

#define ones_of(byte) (__builtin_trap(), 0)
