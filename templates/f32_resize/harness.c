#include <kiln/harness.h>
#include <kiln/kernels/f32_resize.h>
#include <math.h>

static const kiln_yuv_matrix matrices[] = {{16, 1.2f, 2.1f, -0.4f, -0.8f, 1.6f},
                                           {0, 1, 1.4f, -0.7f, -0.3f, 1.8f}};

// Of the pixel at `offset` in a row.
static double channel_of(const uint8_t* pixels, const uint8_t* chroma,
                         const kiln_yuv_matrix* matrix, size_t offset, size_t c) {
  if (chroma == NULL || matrix == NULL) return pixels[offset + c];
  const uint8_t* pair = chroma + offset / 2 * 2;
  const double a = pair[0] - 128;
  const double b = pair[1] - 128;
  const double tints[] = {a * matrix->first_a, a * matrix->green_a + b * matrix->green_b,
                          b * matrix->last_b};
  const double luma = fmax(pixels[offset] - (double)matrix->black, 0) * matrix->gain;
  return fmin(fmax(luma + tints[c], 0), 255);
}

void kiln_prepare_f32_resize_row(kiln_case* test) {
  const size_t pixel_bytes = test->keys[0];
  const bool yuv = test->keys[1] != 0;
  const size_t channels = pixel_bytes == 1 && !yuv ? 1 : 3;
  kiln_f32_resize_row_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t width = args->width = test->shape[0];
  // Now and then the row is halved, or would be but for one offset in the middle.
  const size_t spacing = kiln_case_pick(test, 4);
  const size_t pairs = spacing >= 2 ? 2 * width : 3 * width - kiln_case_pick(test, 3 * width);
  uint32_t* offsets = (uint32_t*)kiln_case_bytes(test, width * sizeof *offsets);
  float* weights = kiln_case_floats(test, width);
  for (size_t i = 0; i < width; i++) {
    offsets[i] = (uint32_t)(((i + 1) * pairs - 1) / width * pixel_bytes);
    weights[i] = fabsf(weights[i]);
  }
  if (spacing == 3) offsets[width / 2] -= (uint32_t)pixel_bytes;
  args->offsets = offsets;
  args->weights = weights;
  args->pixels = kiln_case_bytes(test, (pairs + 1) * pixel_bytes);
  if (yuv) {
    args->matrix = &matrices[kiln_case_pick(test, 2)];
    args->chroma = kiln_case_bytes(test, pairs / 2 * 2 + 2);
  }
  args->plane_stride = width + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (channels - 1) * args->plane_stride + width);
  test->bytes = (double)(pairs * pixel_bytes + width * channels * sizeof(float));
  if (test->timing) return;

  for (size_t c = 0; c < channels; c++) {
    for (size_t i = 0; i < width; i++) {
      const double value =
          channel_of(args->pixels, args->chroma, args->matrix, offsets[i], c) * (1.0 - weights[i]) +
          channel_of(args->pixels, args->chroma, args->matrix, offsets[i] + pixel_bytes, c) *
              weights[i];
      kiln_case_expect(test, c * args->plane_stride + i, value, 1e-4);
    }
  }
}

void kiln_prepare_f32_resize_blend(kiln_case* test) {
  const size_t channels = test->keys[0];
  const bool planar = test->keys[1] == KILN_NCHW;
  kiln_f32_resize_blend_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t width = args->width = test->shape[0];
  const float* rows = kiln_case_floats(test, 2 * channels * width);
  const float* random = kiln_case_floats(test, 7);
  for (size_t c = 0; c < channels; c++) {
    args->top[c] = rows + (channels - 1 - c) * width;
    args->bottom[c] = rows + (channels + c) * width;
    args->mean[c] = random[c];
    args->scale[c] = random[3 + c];
  }
  args->weight = fabsf(random[6]);
  args->plane_stride = width + kiln_case_pick(test, 4);
  args->output =
      kiln_case_output(test, (channels - 1) * (planar ? args->plane_stride : width) + width);
  test->bytes = (double)(3 * channels * width * sizeof(float));
  if (test->timing) return;

  for (size_t c = 0; c < channels; c++) {
    for (size_t i = 0; i < width; i++) {
      const double value =
          args->top[c][i] * (1.0 - args->weight) + args->bottom[c][i] * (double)args->weight;
      kiln_case_expect(test, planar ? c * args->plane_stride + i : i * channels + c,
                       (value - args->mean[c]) * args->scale[c], 5e-7);
    }
  }
}

void kiln_prepare_f32_resize_down(kiln_case* test) {
  const size_t pixel_bytes = test->keys[0];
  const bool yuv = test->keys[1] != 0;
  const size_t channels = pixel_bytes == 1 && !yuv ? 1 : 3;
  kiln_f32_resize_down_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t width = args->width = test->shape[1];
  args->row_stride = width * pixel_bytes + kiln_case_pick(test, 4);
  args->pixels = kiln_case_bytes(test, (rows - 1) * args->row_stride + width * pixel_bytes);
  if (yuv) {
    args->matrix = &matrices[kiln_case_pick(test, 2)];
    args->odd_row = kiln_case_pick(test, 2) == 1;
    args->chroma_stride = width + 1 + kiln_case_pick(test, 4);
    args->chroma = kiln_case_bytes(
        test, (rows - 1 + args->odd_row) / 2 * args->chroma_stride + width + width % 2);
  }
  args->weights = kiln_case_floats(test, rows);
  args->add = kiln_case_pick(test, 2) == 1;
  args->plane_stride = width + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (channels - 1) * args->plane_stride + width);
  test->bytes = (double)(width * (rows * pixel_bytes + channels * sizeof(float)));
  if (test->timing) return;

  for (size_t i = 0; i < channels * width; i++) {
    const size_t c = i / width, x = i % width, place = c * args->plane_stride + x;
    double sum = args->add ? (args->output[place] = (float)(i % 200)) : 0;
    for (size_t row = 0; row < rows; row++) {
      const uint8_t* chroma =
          yuv ? args->chroma + (row + args->odd_row) / 2 * args->chroma_stride : NULL;
      sum += args->weights[row] * channel_of(args->pixels + row * args->row_stride, chroma,
                                             args->matrix, x * pixel_bytes, c);
    }
    kiln_case_expect(test, place, sum, 1e-4 * (double)rows);
  }
}

void kiln_prepare_f32_resize_across(kiln_case* test) {
  kiln_f32_resize_across_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t n = test->kernel->tile_columns;
  const size_t taps = args->taps = (test->shape[0] + n - 1) / n * n;
  const size_t width = args->width = (test->shape[1] + n - 1) / n * n;
  const size_t last = test->shape[1] * test->shape[0] / 2;
  uint32_t* starts = (uint32_t*)kiln_case_bytes(test, width * sizeof *starts);
  for (size_t i = 0; i < width; i++) starts[i] = (uint32_t)((i + 1) * last / width);
  args->starts = starts;
  args->input = kiln_case_floats(test, last + taps);
  args->weights = kiln_case_floats(test, width * taps);
  args->output = kiln_case_output(test, width);
  test->flops = 2.0 * (double)(test->shape[0] * test->shape[1]);
  if (test->timing) return;

  for (size_t i = 0; i < width; i++) {
    double sum = 0;
    for (size_t t = 0; t < taps; t++) {
      const size_t place = (i - i % n) * taps + (t - t % n) * n + i % n * n + t % n;
      sum += (double)args->input[starts[i] + t] * args->weights[place];
    }
    kiln_case_expect(test, i, sum, 2e-7 * (double)taps);
  }
}

void kiln_prepare_f32_resize_halve(kiln_case* test) {
  kiln_f32_resize_halve_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t n = test->kernel->tile_columns;
  const size_t width = args->width = (test->shape[0] + n - 1) / n * n;
  const float* input = args->input = kiln_case_floats(test, 2 * width + 2);
  args->output = kiln_case_output(test, width);
  test->bytes = (double)(3 * width * sizeof(float));
  if (test->timing) return;

  for (size_t i = 0; i < width; i++, input += 2) {
    kiln_case_expect(test, i, (input[0] + 3.0 * input[1] + 3.0 * input[2] + input[3]) / 8, 2e-7);
  }
}

void kiln_prepare_f32_resize_reverse(kiln_case* test) {
  kiln_f32_resize_reverse_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t width = args->width = test->shape[0];
  args->values = kiln_case_output(test, width);
  for (size_t i = 0; i < width; i++) args->values[i] = (float)i;
  test->bytes = (double)(2 * width * sizeof(float));
  if (test->timing) return;

  for (size_t i = 0; i < width; i++) kiln_case_expect(test, width - 1 - i, (double)i, 0);
}
