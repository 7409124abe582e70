#include <kiln/harness.h>
#include <kiln/kernels/i8_dynamic.h>
#include <math.h>

void kiln_prepare_i8_find_range(kiln_case* test) {
  const size_t rows = test->shape[0], length = test->shape[1];
  const size_t stride = length + kiln_case_pick(test, 4), count = (rows - 1) * stride + length;
  float* input = kiln_case_floats(test, count);
  float* ends = kiln_case_output(test, 2);
  kiln_i8_find_range_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_find_range_kernel_args){rows, length, input, stride, (kiln_clamp*)ends};
  const kiln_clamp starts[] = {{0, 0}, {-2, 0.5f}, {-0.5f, 2}, {NAN, NAN}};
  kiln_clamp range = *args->range = starts[kiln_case_pick(test, 4)];
  test->bytes = 4.0 * (double)count;
  if (test->timing) return;

  kiln_case_spoil(test, input, count);
  for (size_t i = 0; i < rows * length && !isnan(range.min); i++) {
    const float x = input[i / length * stride + i % length];
    range = (kiln_clamp){fminf(range.min, x), fmaxf(range.max, x)};
    if (!isfinite(x)) range = (kiln_clamp){NAN, NAN};
  }
  kiln_case_expect(test, 0, range.min, 0);
  kiln_case_expect(test, 1, range.max, 0);
}

void kiln_prepare_i8_dequantise_sums(kiln_case* test) {
  const size_t rows = test->shape[0], length = test->shape[1], lanes = test->kernel->tile_columns;
  const size_t padded = (length + lanes - 1) / lanes * lanes;
  kiln_i8_dequantise_sums_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  args->rows = rows, args->length = length;
  args->sums_stride = padded + kiln_case_pick(test, 4);
  args->sums = kiln_case_input(test, KILN_I32, (rows - 1) * args->sums_stride + padded);
  args->row_scales = kiln_case_floats(test, rows);
  float* scales = kiln_case_floats(test, padded);
  for (size_t i = 0; i < padded; i++) scales[i] *= 0x1p-30f;  // beside which the bias counts
  args->column_scales = scales;
  args->row_zero_points = kiln_case_input(test, KILN_I32, rows);
  args->column_sums = kiln_case_input(test, KILN_I32, padded);
  if (kiln_case_pick(test, 2)) {
    args->column_zero_points = kiln_case_input(test, KILN_I32, padded);
    args->row_sums = kiln_case_input(test, KILN_I32, rows);
  }
  args->bias = kiln_case_floats(test, padded);
  args->output_stride = length + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (rows - 1) * args->output_stride + length);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->bytes = 8.0 * (double)(rows * length);

  for (size_t index = 0; index < rows * length && !test->timing; index++) {
    const size_t r = index / length, c = index % length, at = r * args->output_stride + c;
    uint32_t whole = (uint32_t)args->sums[r * args->sums_stride + c];
    whole -= (uint32_t)args->row_zero_points[r] * (uint32_t)args->column_sums[c];
    if (args->row_sums != NULL) {
      whole -= (uint32_t)args->column_zero_points[c] * (uint32_t)args->row_sums[r];
    }
    float value = (float)(int32_t)whole * (args->row_scales[r] * scales[c]) + args->bias[c];
    if (args->residual != NULL) value += args->residual[at];
    kiln_case_expect(test, at, kiln_clamped(value, args->clamp), 0);
  }
}
