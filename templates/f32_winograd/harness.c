// The answers are plain matrix products. That the matrices make a convolution is proved by the
// generator and tested through the operator.
#include <float.h>
#include <kiln/harness.h>
#include <kiln/kernels/f32_winograd.h>
#include <math.h>

// A size or tile of 0 is any: F(4, 3) when timing.
static const kiln_winograd_matrices* pick_matrices(kiln_case* test, size_t size, size_t tile) {
  if (size == 0) size = 3 + (3 + kiln_case_pick(test, 6)) % 6;
  if (tile == 0) tile = size > 3 ? size - 2 - kiln_case_pick(test, size - 3) : 2;
  return kiln_winograd_matrices_for(tile, size - tile + 1);
}

// Shared sums cancel where the matrix has a zero, so the bound counts every input.
static void add_term(kiln_sum* sum, double factor, double value) {
  kiln_sum_add(sum, factor * value);
  sum->magnitude += fabs(value);
}

static const float* const* scattered_pixels(kiln_case* test, size_t count, size_t channels) {
  const float* input = kiln_case_floats(test, count * channels);
  const float** pixels = (const float**)kiln_case_bytes(test, count * sizeof *pixels);
  const size_t rotation = kiln_case_pick(test, count);
  for (size_t i = 0; i < count; i++) pixels[i] = input + (i + rotation) % count * channels;
  return pixels;
}

void kiln_prepare_f32_winograd_input(kiln_case* test) {
  kiln_f32_winograd_input_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const kiln_winograd_matrices* matrices = args->matrices = pick_matrices(test, test->keys[0], 0);
  const size_t size = matrices->size;
  const size_t planes = size * size;
  const size_t channels = args->channels = test->shape[0];
  const float* const* pixels = args->pixels = scattered_pixels(test, planes, channels);
  args->plane_stride = channels + (test->timing ? 16 : kiln_case_pick(test, 4));
  args->output = kiln_case_output(test, (planes - 1) * args->plane_stride + channels);
  test->bytes = 8.0 * (double)(planes * channels);
  if (test->timing) return;

  for (size_t plane = 0; plane < planes; plane++) {
    double factors[KILN_WINOGRAD_MAX_SIZE * KILN_WINOGRAD_MAX_SIZE];
    for (size_t i = 0; i < planes; i++) {
      factors[i] =
          (double)matrices->input[plane / size][i / size] * matrices->input[plane % size][i % size];
    }
    for (size_t c = 0; c < channels; c++) {
      kiln_sum sum = {0};
      for (size_t i = 0; i < planes; i++) add_term(&sum, factors[i], pixels[i][c]);
      kiln_case_expect_sum(test, plane * args->plane_stride + c, sum,
                           (kiln_clamp){-INFINITY, INFINITY});
    }
  }
}

void kiln_prepare_f32_winograd_output(kiln_case* test) {
  kiln_f32_winograd_output_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t tile = test->keys[0];
  const kiln_winograd_matrices* matrices = args->matrices =
      pick_matrices(test, tile ? tile + test->keys[1] - 1 : 0, tile);
  const size_t size = matrices->size;
  const size_t channels = args->channels = test->shape[0];
  const bool whole = kiln_case_pick(test, 2) == 0;
  args->rows = matrices->tile - (whole ? 0 : kiln_case_pick(test, matrices->tile));
  args->columns = matrices->tile - (whole ? 0 : kiln_case_pick(test, matrices->tile));
  args->plane_stride = channels + (test->timing ? 16 : kiln_case_pick(test, 4));
  float* input = kiln_case_floats(test, (size * size - 1) * args->plane_stride + channels);
  args->input = input;
  const size_t used_rows = size - (args->rows < matrices->tile);
  const size_t used_columns = size - (args->columns < matrices->tile);
  for (size_t plane = 0; plane < size * size; plane++) {
    if (plane / size >= used_rows || plane % size >= used_columns)
      input[plane * args->plane_stride] = NAN;
  }
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, channels);
  args->pixel_stride = channels + kiln_case_pick(test, 4);
  args->row_stride = args->columns * args->pixel_stride + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (args->rows - 1) * args->row_stride +
                                            (args->columns - 1) * args->pixel_stride + channels);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->bytes = 4.0 * (double)((size * size + args->rows * args->columns) * channels);
  if (test->timing) return;

  for (size_t pixel = 0; pixel < args->rows * args->columns; pixel++) {
    const size_t row = pixel / args->columns;
    const size_t column = pixel % args->columns;
    for (size_t c = 0; c < channels; c++) {
      const size_t at = row * args->row_stride + column * args->pixel_stride + c;
      kiln_sum sum = {0};
      if (args->bias) kiln_sum_add(&sum, args->bias[c]);
      if (args->residual) kiln_sum_add(&sum, args->residual[at]);
      for (size_t y = 0; y < used_rows; y++) {
        for (size_t x = 0; x < used_columns; x++) {
          add_term(&sum, (double)matrices->output[row][y] * matrices->output[column][x],
                   args->input[(y * size + x) * args->plane_stride + c]);
        }
      }
      kiln_case_expect_sum(test, at, sum, args->clamp);
    }
  }
}

void kiln_prepare_f32_winograd_weights(kiln_case* test) {
  kiln_f32_winograd_weights_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const kiln_winograd_matrices* matrices = args->matrices = pick_matrices(test, 0, 0);
  const size_t size = matrices->size;
  const size_t kernel = matrices->kernel;
  const size_t n = args->n = test->shape[0];
  const size_t k = args->k = test->shape[1];
  const bool wide = kiln_case_pick(test, 2) == 1;  // as the tiles of wide vectors are
  const size_t panel = args->panel =
      wide ? 24 + 8 * kiln_case_pick(test, 14) : 16 - kiln_case_pick(test, 16);
  const bool taps_first = kiln_case_pick(test, 2) == 1;
  args->n_stride = kernel * kernel * k;
  args->tap_stride = taps_first ? k : 1;
  args->k_stride = taps_first ? 1 : kernel * kernel;
  float* weights = kiln_case_floats(test, n * args->n_stride);
  if (kiln_case_pick(test, 4) == 1) {  // a filter whose transform is all subnormal
    for (size_t i = 0; i < args->n_stride; i++) weights[i] = 1e-44f;
  }
  args->weights = weights;
  const size_t plane_floats = (n + panel - 1) / panel * panel * k;
  args->plane_stride = plane_floats + (test->timing ? 16 : kiln_case_pick(test, 4));
  args->packed = kiln_case_output(test, (size * size - 1) * args->plane_stride + plane_floats);
  test->bytes = 4.0 * (double)(n * args->n_stride + size * size * plane_floats);
  if (test->timing) return;

  for (size_t plane = 0; plane < size * size; plane++) {
    for (size_t index = 0; index < plane_floats; index++) {
      const size_t column = index / (panel * k) * panel + index % panel;
      kiln_sum sum = {0};
      for (size_t tap = 0; tap < kernel * kernel && column < n; tap++) {
        const size_t at =
            column * args->n_stride + tap * args->tap_stride + index / panel % k * args->k_stride;
        kiln_sum_add(&sum, matrices->weights[plane / size][tap / kernel] *
                               matrices->weights[plane % size][tap % kernel] * weights[at]);
      }
      // Double precision leaves only the last rounding.
      const double value = fabs(sum.value) < FLT_MIN ? 0 : sum.value;
      kiln_case_expect(test, plane * args->plane_stride + index, value,
                       6e-8 * fabs(value) + 1e-14 * sum.magnitude);
    }
  }
}

void kiln_prepare_f32_winograd_line_input(kiln_case* test) {
  kiln_f32_winograd_line_input_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const kiln_winograd_matrices* matrices = args->matrices = pick_matrices(test, test->keys[0], 0);
  const size_t size = matrices->size;
  const size_t channels = args->channels = test->shape[0];
  const float* const* pixels = args->pixels = scattered_pixels(test, size, channels);
  args->plane_stride = channels + (test->timing ? 16 : kiln_case_pick(test, 4));
  args->output = kiln_case_output(test, (size - 1) * args->plane_stride + channels);
  test->bytes = 8.0 * (double)(size * channels);
  if (test->timing) return;

  for (size_t plane = 0; plane < size; plane++) {
    for (size_t c = 0; c < channels; c++) {
      kiln_sum sum = {0};
      for (size_t i = 0; i < size; i++) add_term(&sum, matrices->input[plane][i], pixels[i][c]);
      kiln_case_expect_sum(test, plane * args->plane_stride + c, sum,
                           (kiln_clamp){-INFINITY, INFINITY});
    }
  }
}

void kiln_prepare_f32_winograd_line_output(kiln_case* test) {
  kiln_f32_winograd_line_output_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t tile = test->keys[0];
  const kiln_winograd_matrices* matrices = args->matrices =
      pick_matrices(test, tile ? tile + test->keys[1] - 1 : 0, tile);
  const size_t size = matrices->size;
  const size_t channels = args->channels = test->shape[0];
  const bool whole = kiln_case_pick(test, 2) == 0;
  args->count = matrices->tile - (whole ? 0 : kiln_case_pick(test, matrices->tile));
  args->plane_stride = channels + (test->timing ? 16 : kiln_case_pick(test, 4));
  float* input = kiln_case_floats(test, (size - 1) * args->plane_stride + channels);
  args->input = input;
  const size_t used = size - (args->count < matrices->tile);
  if (used < size) input[used * args->plane_stride] = NAN;
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, channels);
  args->pixel_stride = channels + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (args->count - 1) * args->pixel_stride + channels);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->bytes = 4.0 * (double)((size + args->count) * channels);
  if (test->timing) return;

  for (size_t pixel = 0; pixel < args->count; pixel++) {
    for (size_t c = 0; c < channels; c++) {
      const size_t at = pixel * args->pixel_stride + c;
      kiln_sum sum = {0};
      if (args->bias) kiln_sum_add(&sum, args->bias[c]);
      if (args->residual) kiln_sum_add(&sum, args->residual[at]);
      for (size_t i = 0; i < used; i++) {
        add_term(&sum, matrices->output[pixel][i], input[i * args->plane_stride + c]);
      }
      kiln_case_expect_sum(test, at, sum, args->clamp);
    }
  }
}
