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

static void expect_fold(kiln_case* test, const kiln_f32_fold_kernel_args* args, size_t index) {
  const bool along_rows = test->keys[1];
  const float* first = args->input + (ptrdiff_t)(index / args->outputs) * args->batch_stride +
                       (ptrdiff_t)(index % args->outputs) * (along_rows ? args->stride : 1);
  const double pivot = args->pivots != NULL ? args->pivots[index] : 0;
  double largest = -INFINITY;
  double squares = 0;
  kiln_sum sum = {0};
  for (size_t t = 0; t < args->terms; t++) {
    const double term = first[(ptrdiff_t)t * (along_rows ? 1 : args->stride)] - pivot;
    if (isnan(term) || term > largest) largest = term;
    kiln_sum_add(&sum, term / args->divisor);
    squares += term * term / args->divisor;
  }
  if (test->keys[0] == KILN_FOLD_MAX) {
    kiln_case_expect(test, index, largest, 0);
  } else {
    kiln_case_expect(test, index, sum.value, 3e-6 * sum.magnitude);
  }
  if (args->squares == NULL) return;
  kiln_case_expect(test, (size_t)(args->squares - args->output) + index, squares, 3e-6 * squares);
}

void kiln_prepare_f32_fold(kiln_case* test) {
  const bool moments = test->keys[0] == KILN_FOLD_MOMENTS;
  const bool along_rows = test->keys[1];
  kiln_f32_fold_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  args->batch = 1 + (kiln_case_pick(test, 4) == 1);
  args->outputs = test->shape[0];
  args->terms = test->shape[1];
  // Now and then, a row is long enough for several blocks of steps.
  if (along_rows && args->outputs < 6 && kiln_case_pick(test, 2) == 1) {
    args->terms += 16 * test->kernel->tile_columns * (1 + kiln_case_pick(test, 2));
  }
  const size_t rows = along_rows ? args->outputs : args->terms;
  const size_t length = along_rows ? args->terms : args->outputs;
  const size_t stride = length + kiln_case_pick(test, 3);
  const size_t matrix = (rows - 1) * stride + length;
  float* input = kiln_case_floats(test, args->batch * matrix);
  // Below zero, where a lane of padding would win a maximum.
  if (kiln_case_pick(test, 2) == 1) {
    for (size_t i = 0; i < args->batch * matrix; i++) input[i] -= 2;
  }
  kiln_case_spoil(test, input, args->batch * matrix);
  const bool upwards = kiln_case_pick(test, 4) == 1;
  args->input = upwards ? input + matrix - length : input;
  args->stride = upwards ? -(ptrdiff_t)stride : (ptrdiff_t)stride;
  args->batch_stride = (ptrdiff_t)matrix;
  args->divisor = kiln_case_pick(test, 2) == 1 ? 1 : (float)args->terms;
  const size_t count = args->batch * args->outputs;
  args->output = kiln_case_output(test, moments ? 2 * count : count);
  args->pivots = moments ? kiln_case_floats(test, count) : NULL;
  args->squares = moments ? args->output + count : NULL;
  test->flops = (double)(count * args->terms * (moments ? 4 : 1));
  test->bytes = 4.0 * (double)(count * args->terms + count);
  if (test->timing) return;

  for (size_t i = 0; i < count; i++) expect_fold(test, args, i);
}
