#include <kiln/harness.h>
#include <kiln/kernels/f32_binary.h>
#include <math.h>

static double combine(size_t op, double a, double b) {
  if (op == KILN_PRELU) return a < 0 ? a * b : a;
  if (isnan(a) || isnan(b)) return NAN;
  const double answers[] = {
      [KILN_ADD] = a + b,          [KILN_SUBTRACT] = a - b,     [KILN_MULTIPLY] = a * b,
      [KILN_MINIMUM] = fmin(a, b), [KILN_MAXIMUM] = fmax(a, b), [KILN_DIVIDE] = a / b};
  return answers[op];
}

void kiln_prepare_f32_binary(kiln_case* test) {
  const bool broadcast = test->keys[1] != 0;
  kiln_f32_binary_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  const size_t b_length = broadcast ? 1 : length;
  const size_t in_place = kiln_case_pick(test, broadcast ? 2 : 3);  // 1: over a; 2: over b
  args->output_stride = length + kiln_case_pick(test, 3);
  args->a_stride = in_place == 1 ? args->output_stride : length + kiln_case_pick(test, 3);
  args->b_stride = kiln_case_pick(test, 3) == 1 ? 0 : b_length + kiln_case_pick(test, 3);
  if (in_place == 2) args->b_stride = args->output_stride;
  const size_t a_count = (rows - 1) * args->a_stride + length;
  const size_t b_count = (rows - 1) * args->b_stride + b_length;
  args->output = kiln_case_output(test, (rows - 1) * args->output_stride + length);
  float* a = in_place == 1 ? args->output : kiln_case_floats(test, a_count);
  float* b = in_place == 2 ? args->output : kiln_case_floats(test, b_count);
  if (in_place != 1) kiln_case_spoil(test, a, a_count);  // the output's gaps must stay as they are
  if (in_place != 2) kiln_case_spoil(test, b, b_count);
  args->a = a;
  args->b = b;
  args->clamp = kiln_case_clamp(test);
  test->flops = (double)(rows * length);
  test->bytes = 4.0 * (double)(rows * (2 * length + b_length));
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++) {
    for (size_t i = 0; i < length; i++) {
      const float rounded = (float)combine(test->keys[0], a[row * args->a_stride + i],
                                           b[row * args->b_stride + i % b_length]);
      kiln_case_expect(test, row * args->output_stride + i, kiln_clamped(rounded, args->clamp), 0);
    }
  }
}
