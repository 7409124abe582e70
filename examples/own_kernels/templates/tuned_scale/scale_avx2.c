// A hand-written kernel. The build gives this file the flags of its ISA.
#include <immintrin.h>
#include <kiln/kernels/f32_scale.h>

// maxps and minps return their second operand if either is NaN, so NaN passes through.
static __m256 clamp(__m256 v, kiln_clamp bounds) {
  return _mm256_min_ps(_mm256_set1_ps(bounds.max), _mm256_max_ps(_mm256_set1_ps(bounds.min), v));
}

void acme_scale_planes_avx2(const kiln_f32_scale_kernel_args* args) {
  const kiln_clamp bounds = args->clamp;
  const size_t whole = args->length / 8 * 8;
  const __m256i tail = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(args->length - whole)),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  for (size_t row = 0; row < args->rows; row++) {
    const float* input = args->input + row * args->length;
    float* output = args->output + row * args->length;
    const __m256 scale = _mm256_set1_ps(args->scale ? args->scale[row] : 1);
    const __m256 bias = _mm256_set1_ps(args->bias ? args->bias[row] : 0);
    for (size_t i = 0; i < whole; i += 8) {
      const __m256 v = _mm256_fmadd_ps(_mm256_loadu_ps(input + i), scale, bias);
      _mm256_storeu_ps(output + i, clamp(v, bounds));
    }
    const __m256 v = _mm256_fmadd_ps(_mm256_maskload_ps(input + whole, tail), scale, bias);
    _mm256_maskstore_ps(output + whole, tail, clamp(v, bounds));
  }
}
