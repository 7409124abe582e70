#include <kiln/harness.h>
#include <kiln/kernels/f32_igemm_chw.h>

void kiln_prepare_f32_igemm_chw(kiln_case* test) {
  kiln_f32_igemm_chw_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t m = args->m = test->shape[0];
  const size_t n = args->n = test->shape[1];
  const size_t k = args->k = test->shape[2];
  args->a_stride = k + kiln_case_pick(test, 3);
  args->a = kiln_case_floats(test, (m - 1) * args->a_stride + k);
  const size_t step = 1 + kiln_case_pick(test, 40);
  const size_t rotation = kiln_case_pick(test, k);
  size_t* offsets = (size_t*)kiln_case_bytes(test, k * sizeof *offsets);
  for (size_t i = 0; i < k; i++) offsets[i] = (i + rotation) % k * step;
  args->offsets = offsets;
  args->b = kiln_case_floats(test, (k - 1) * step + n);
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, m);
  args->output_stride = n + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (m - 1) * args->output_stride + n);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)(m * n * k);
  test->bytes = 4.0 * (double)(m * k + (m + 1) * n);
  if (test->timing) return;

  for (size_t row = 0; row < m; row++) {
    for (size_t column = 0; column < n; column++) {
      const size_t at = row * args->output_stride + column;
      kiln_sum sum = {0};
      if (args->bias) kiln_sum_add(&sum, args->bias[row]);
      if (args->residual) kiln_sum_add(&sum, args->residual[at]);
      for (size_t i = 0; i < k; i++) {
        kiln_sum_add(&sum,
                     (double)args->a[row * args->a_stride + i] * args->b[offsets[i] + column]);
      }
      kiln_case_expect_sum(test, at, sum, args->clamp);
    }
  }
}
