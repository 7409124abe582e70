// What the f32_binary kernels need besides their ISA's header.
#include <kiln/simd/prefetch.h>

// The one binary operation that is no primitive of the vector layer.
KILN_INLINE vf32 prelu(vf32 x, vf32 slope) {
  return vf32_select(vf32_less(x, vf32_zero()), vf32_mul(x, slope), x);
}
