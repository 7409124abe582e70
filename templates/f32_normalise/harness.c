#include <kiln/harness.h>
#include <kiln/kernels/f32_normalise.h>
#include <math.h>

static void expect_standardised(kiln_case* test, const kiln_f32_standardise_kernel_args* args,
                                size_t row, size_t i) {
  const size_t line = test->keys[0] == KILN_STANDARDISE_COLUMNS ? i : row;
  const double distance = (double)args->input[row * args->input_stride + i] - args->pivots[line];
  const double scale = args->scale != NULL ? args->scale[i] : 1;
  kiln_sum sum = {0};
  kiln_sum_add(&sum, distance * args->gains[line] * scale);
  kiln_sum_add(&sum, args->offsets[line] * scale);
  kiln_sum_add(&sum, args->bias != NULL ? args->bias[i] : 0);
  kiln_case_expect(test, row * args->output_stride + i, kiln_clamped(sum.value, args->clamp),
                   3e-7 * sum.magnitude);
}

void kiln_prepare_f32_standardise(kiln_case* test) {
  kiln_f32_standardise_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  args->input_stride = length + kiln_case_pick(test, 3);
  args->output_stride = length + kiln_case_pick(test, 3);
  args->output = kiln_case_output(test, (rows - 1) * args->output_stride + length);
  const size_t count = (rows - 1) * args->input_stride + length;
  const bool dense = args->input_stride == length && args->output_stride == length;
  float* input =
      dense && kiln_case_pick(test, 2) == 1 ? args->output : kiln_case_floats(test, count);
  kiln_case_spoil(test, input, count);
  args->input = input;
  const size_t lines = test->keys[0] == KILN_STANDARDISE_COLUMNS ? length : rows;
  args->pivots = kiln_case_floats(test, lines);
  args->gains = kiln_case_floats(test, lines);
  args->offsets = kiln_case_floats(test, lines);
  if (test->keys[0] == KILN_STANDARDISE_LAYER) {
    args->scale = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, length);
    args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, length);
    args->clamp = (kiln_clamp){-INFINITY, INFINITY};
  } else {
    args->clamp = kiln_case_clamp(test);
  }
  test->flops = 3.0 * (double)(rows * length);
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t i = 0; i < rows * length; i++)
    expect_standardised(test, args, i / length, i % length);
}
