#include <kiln/harness.h>
#include <kiln/kernels/f32_matmul.h>

// Rows that are contiguous, columns that are, or neither; the longer stride may be negative.
static const float* strided_matrix(kiln_case* test, kiln_f32_panels_kernel_args* args) {
  const size_t order = kiln_case_pick(test, 3);
  const size_t inner = order == 1 ? args->k : args->n;
  const size_t outer = order == 1 ? args->n : args->k;
  const size_t step = order == 2 ? 2 : 1;
  const size_t line = inner * step + kiln_case_pick(test, 4);
  const size_t count = (outer - 1) * line + (inner - 1) * step + 1;
  float* values = kiln_case_floats(test, count);
  kiln_case_spoil(test, values, count);
  const bool reversed = kiln_case_pick(test, 5) == 4;
  const ptrdiff_t stride = reversed ? -(ptrdiff_t)line : (ptrdiff_t)line;
  args->n_stride = order == 1 ? stride : (ptrdiff_t)step;
  args->k_stride = order == 1 ? 1 : stride;
  return reversed ? values + (outer - 1) * line : values;
}

void kiln_prepare_f32_panels(kiln_case* test) {
  static const size_t panels[] = {16, 16, 32, 24, 64, 4, 3};
  kiln_f32_panels_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t n = args->n = test->shape[0];
  const size_t k = args->k = test->shape[1];
  const size_t panel = args->panel = panels[kiln_case_pick(test, sizeof panels / sizeof *panels)];
  const size_t padded = (n + panel - 1) / panel * panel;
  args->b = strided_matrix(test, args);
  args->packed = kiln_case_output(test, padded * k);
  test->bytes = 4.0 * (double)((n + padded) * k);

  for (size_t index = 0; index < padded * k && !test->timing; index++) {
    const size_t column = index / (k * panel) * panel + index % panel;
    const ptrdiff_t at =
        (ptrdiff_t)(index / panel % k) * args->k_stride + (ptrdiff_t)column * args->n_stride;
    kiln_case_expect(test, index, column < n ? args->b[at] : 0, 0);
  }
}

void kiln_prepare_f32_matmul(kiln_case* test) {
  kiln_f32_matmul_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const bool transposed = test->keys[0];
  const size_t m = args->m = test->shape[0];
  const size_t n = args->n = test->shape[1];
  const size_t k = args->k = test->shape[2];
  args->a_stride = k + kiln_case_pick(test, 4);
  args->b_stride = (transposed ? k : n) + kiln_case_pick(test, 4);
  args->output_stride = n + kiln_case_pick(test, 4);
  const size_t n_step = transposed ? args->b_stride : 1;
  const size_t k_step = transposed ? 1 : args->b_stride;
  float* a = kiln_case_floats(test, (m - 1) * args->a_stride + k);
  kiln_case_spoil(test, a, (m - 1) * args->a_stride + k);
  args->a = a;
  args->b = kiln_case_floats(test, (n - 1) * n_step + (k - 1) * k_step + 1);
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, n);
  args->output = kiln_case_output(test, (m - 1) * args->output_stride + n);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)m * (double)n * (double)k;
  test->bytes = 4.0 * (double)(m * k + k * n + m * n);

  for (size_t index = 0; index < m * n && !test->timing; index++) {
    const size_t row = index / n;
    const size_t column = index % n;
    const size_t at = row * args->output_stride + column;
    kiln_sum sum = {0};
    if (args->bias) kiln_sum_add(&sum, args->bias[column]);
    if (args->residual) kiln_sum_add(&sum, args->residual[at]);
    for (size_t i = 0; i < k; i++) {
      kiln_sum_add(&sum,
                   (double)a[row * args->a_stride + i] * args->b[column * n_step + i * k_step]);
    }
    kiln_case_expect_sum(test, at, sum, args->clamp);
  }
}
