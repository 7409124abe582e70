// The most arithmetic that one ISA can do. Compiled once for each, with PEAK_HEADER and PEAK_NAME.
#include PEAK_HEADER

// Enough independent sums to fill the pipelines, and few enough to stay in registers.
#if VF32_LANES == 16 || defined(__aarch64__)
enum { SUMS = 24 };
#else
enum { SUMS = 12 };
#endif
enum { STEPS = 4096 };

// Returns the operations done. `values` holds 64 floats of magnitude 1 or so, and takes the result.
double PEAK_NAME(float* values) {
  const vf32 factor = vf32_splat(values[0]);
  const vf32 term = vf32_splat(values[1]);
  vf32 sums[SUMS];
#pragma GCC unroll 24
  for (size_t i = 0; i < SUMS; i++) sums[i] = vf32_splat(values[2 + i]);
  for (size_t step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
    for (size_t i = 0; i < SUMS; i++) sums[i] = vf32_fma(sums[i], factor, term);
  }
#pragma GCC unroll 24
  for (size_t i = 1; i < SUMS; i++) sums[0] = vf32_add(sums[0], sums[i]);
  values[63] = vf32_sum(sums[0]);
  return 2.0 * VF32_LANES * SUMS * STEPS;
}
