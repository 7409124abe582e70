#include <kiln/harness.h>
#include <kiln/kernels/f32_pool.h>
#include <math.h>

static void expect_window(kiln_case* test, const kiln_f32_pool_kernel_args* args, size_t row,
                          size_t i) {
  const float* corner = args->input + row * args->input_stride + i * args->step;
  double largest = -INFINITY;
  double sum = 0;
  double magnitude = 0;
  for (size_t y = 0; y < args->window_height; y++) {
    for (size_t x = 0; x < args->window_width; x++) {
      const double value = corner[y * args->down + x * args->across];
      if (isnan(value) || value > largest) largest = value;
      sum += value;
      magnitude += fabs(value);
    }
  }
  const size_t index = row * args->output_stride + i;
  if (test->keys[0] == KILN_POOL_MAX) {
    kiln_case_expect(test, index, largest, 0);
  } else {
    const double roundings = (double)(args->window_height + args->window_width);
    kiln_case_expect(test, index, sum * args->scale, 6e-8 * roundings * magnitude * args->scale);
  }
}

void kiln_prepare_f32_pool(kiln_case* test) {
  kiln_f32_pool_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  const size_t height = args->window_height = test->shape[2];
  const size_t width = args->window_width = test->shape[3];
  args->step = test->keys[1] != 0 ? test->keys[1] : 4 - kiln_case_pick(test, 4);
  const size_t span = (length - 1) * args->step + 1;
  const bool planar = kiln_case_pick(test, 2) == (args->step == 1);
  args->across = planar ? 1 + kiln_case_pick(test, 2) : span;
  args->input_stride = (planar ? span + width : span) * (2 - kiln_case_pick(test, 2));
  args->down = planar ? span + width : rows * args->input_stride;
  args->output_stride = length + kiln_case_pick(test, 3);
  args->scale = 1.0f / (float)(height * width + kiln_case_pick(test, 3));
  const size_t count = (rows - 1) * args->input_stride + (height - 1) * args->down +
                       (width - 1) * args->across + span;
  float* input = kiln_case_floats(test, count);
  kiln_case_spoil(test, input, count);
  args->input = input;
  args->output = kiln_case_output(test, (rows - 1) * args->output_stride + length);
  test->flops = (double)(rows * length * height * width);
  test->bytes = 4.0 * (double)(count + rows * length);
  if (test->timing) return;

  for (size_t i = 0; i < rows * length; i++) expect_window(test, args, i / length, i % length);
}

void kiln_prepare_f32_mean(kiln_case* test) {
  kiln_f32_mean_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  float* input = kiln_case_floats(test, rows * length);
  kiln_case_spoil(test, input, rows * length);
  args->input = input;
  args->output = kiln_case_output(test, rows);
  test->flops = (double)(rows * length);
  test->bytes = 4.0 * (double)(rows * length + rows);
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++) {
    double sum = 0;
    double magnitude = 0;
    for (size_t i = row * length; i < (row + 1) * length; i++) {
      sum += input[i];
      magnitude += fabsf(input[i]);
    }
    kiln_case_expect(test, row, sum / (double)length, 3e-6 * magnitude / (double)length);
  }
}
