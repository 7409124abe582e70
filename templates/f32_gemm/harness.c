#include <kiln/harness.h>
#include <kiln/kernels/f32_gemm.h>
#include <math.h>

static const double f32_tolerance = 1e-6, bf16x3_tolerance = 0x1p-15;

// A product in the terms that all signatures share.
typedef struct {
  size_t m, n, k, taps;
  const float** rows;  // [taps][m]
  size_t a_stride, a_offset;
  const float* b;
  size_t panel;  // columns that lie together in b
  const float *bias, *residual;
  float* output;
  size_t output_stride;
  kiln_clamp clamp;
} product;

// `tolerance` is a share of the magnitudes of a sum's terms.
static product make_product(kiln_case* test, size_t taps, bool planar, double tolerance) {
  product p = {.m = test->shape[0], .n = test->shape[1], .k = test->shape[2], .taps = taps};
  p.a_offset = taps > 1 ? kiln_case_pick(test, 3) : 0;
  p.a_stride = p.k + kiln_case_pick(test, 4);
  const size_t a_count = (p.m + taps - 2) * p.a_stride + p.a_offset + p.k;
  float* a = kiln_case_floats(test, a_count);
  kiln_case_spoil(test, a, a_count);
  p.rows = (const float**)kiln_case_bytes(test, taps * p.m * sizeof *p.rows);
  for (size_t i = 0; i < taps * p.m; i++) p.rows[i] = a + (i / p.m + i % p.m) * p.a_stride;

  p.panel = planar ? p.n + kiln_case_pick(test, 4) : test->kernel->tile_columns;
  const size_t panels = (p.n + p.panel - 1) / p.panel;
  p.b = kiln_case_floats(test, planar ? (p.k - 1) * p.panel + p.n : panels * taps * p.k * p.panel);
  p.bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, planar ? p.m : p.n);
  p.output_stride = p.n + kiln_case_pick(test, 4);
  const size_t count = (p.m - 1) * p.output_stride + p.n;
  p.output = kiln_case_output(test, count);
  p.residual = kiln_case_residual(test);
  p.clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)p.m * (double)p.n * (double)(taps * p.k);
  test->bytes = 4.0 * (double)(a_count + taps * p.k * p.n + count);

  for (size_t index = 0; index < p.m * p.n && !test->timing; index++) {
    const size_t row = index / p.n;
    const size_t column = index % p.n;
    const size_t at = row * p.output_stride + column;
    const float* b = p.b + column / p.panel * taps * p.k * p.panel + column % p.panel;
    kiln_sum sum = {0};
    if (p.bias) kiln_sum_add(&sum, p.bias[planar ? row : column]);
    if (p.residual) kiln_sum_add(&sum, p.residual[at]);
    for (size_t tap = 0; tap < taps; tap++) {
      const float* piece = p.rows[tap * p.m + row] + p.a_offset;
      for (size_t i = 0; i < p.k; i++, b += p.panel) kiln_sum_add(&sum, (double)piece[i] * *b);
    }
    kiln_case_expect(test, at, kiln_clamped(sum.value, p.clamp), tolerance * sum.magnitude);
  }
  return p;
}

#define SHARED_FIELDS(p)                                                          \
  .m = (p).m, .n = (p).n, .k = (p).k, .bias = (p).bias, .residual = (p).residual, \
  .output = (p).output, .output_stride = (p).output_stride, .clamp = (p).clamp

void kiln_prepare_f32_gemm(kiln_case* test) {
  const product p = make_product(test, 1, false, f32_tolerance);
  kiln_f32_gemm_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_f32_gemm_kernel_args){SHARED_FIELDS(p), .a = p.rows[0], .a_stride = p.a_stride,
                                      .packed = p.b};
}

static kiln_f32_igemm_kernel_args make_indirect(kiln_case* test, double tolerance) {
  const size_t taps = test->timing ? 9 : 1 + kiln_case_pick(test, 3);
  const product p = make_product(test, taps, false, tolerance);
  return (kiln_f32_igemm_kernel_args){SHARED_FIELDS(p), .taps = p.taps,         .a = p.rows,
                                      .a_stride = p.m,  .a_offset = p.a_offset, .packed = p.b};
}

void kiln_prepare_f32_igemm(kiln_case* test) {
  const kiln_f32_igemm_kernel_args made = make_indirect(test, f32_tolerance);
  *(kiln_f32_igemm_kernel_args*)kiln_case_arguments(test, sizeof made) = made;
}

void kiln_prepare_f32_igemm_bf16x3(kiln_case* test) {
  const kiln_f32_igemm_bf16x3_kernel_args made = {make_indirect(test, bf16x3_tolerance)};
  *(kiln_f32_igemm_bf16x3_kernel_args*)kiln_case_arguments(test, sizeof made) = made;
}

void kiln_prepare_f32_gemm_chw(kiln_case* test) {
  const product p = make_product(test, 1, true, f32_tolerance);
  kiln_f32_gemm_chw_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_f32_gemm_chw_kernel_args){SHARED_FIELDS(p), .a = p.rows[0], .a_stride = p.a_stride,
                                          .b = p.b, .b_stride = p.panel};
  args->scratch = kiln_case_floats(test, p.k * test->kernel->tile_columns);
}
