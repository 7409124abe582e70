#include <kiln/harness.h>
#include <kiln/kernels/f32_resize.h>
#include <math.h>

static double channel_of(const kiln_f32_resize_row_kernel_args* args, size_t offset, size_t c) {
  const kiln_yuv_matrix* matrix = args->matrix;
  if (matrix == NULL) return args->pixels[offset + c];
  const uint8_t* pair = args->chroma + offset / 2 * 2;
  const double a = pair[0] - 128;
  const double b = pair[1] - 128;
  const double tints[] = {a * matrix->first_a, a * matrix->green_a + b * matrix->green_b,
                          b * matrix->last_b};
  const double luma = fmax(args->pixels[offset] - (double)matrix->black, 0) * matrix->gain;
  return fmin(fmax(luma + tints[c], 0), 255);
}

void kiln_prepare_f32_resize_row(kiln_case* test) {
  const size_t pixel_bytes = test->keys[0];
  const bool yuv = test->keys[1] != 0;
  const size_t channels = pixel_bytes == 1 && !yuv ? 1 : 3;
  kiln_f32_resize_row_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t width = args->width = test->shape[0];
  const size_t pairs = 3 * width - kiln_case_pick(test, 3 * width);
  uint32_t* offsets = (uint32_t*)kiln_case_bytes(test, width * sizeof *offsets);
  float* weights = kiln_case_floats(test, width);
  for (size_t i = 0; i < width; i++) {
    offsets[i] = (uint32_t)(((i + 1) * pairs - 1) / width * pixel_bytes);
    weights[i] = fabsf(weights[i]);
  }
  args->offsets = offsets;
  args->weights = weights;
  args->pixels = kiln_case_bytes(test, (pairs + 1) * pixel_bytes);
  if (yuv) {
    static const kiln_yuv_matrix matrices[] = {{16, 1.2f, 2.1f, -0.4f, -0.8f, 1.6f},
                                               {0, 1, 1.4f, -0.7f, -0.3f, 1.8f}};
    args->matrix = &matrices[kiln_case_pick(test, 2)];
    args->chroma = kiln_case_bytes(test, pairs / 2 * 2 + 2);
  }
  args->plane_stride = width + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (channels - 1) * args->plane_stride + width);
  test->bytes = (double)(pairs * pixel_bytes + width * channels * sizeof(float));
  if (test->timing) return;

  for (size_t c = 0; c < channels; c++) {
    for (size_t i = 0; i < width; i++) {
      const double value = channel_of(args, offsets[i], c) * (1.0 - weights[i]) +
                           channel_of(args, offsets[i] + pixel_bytes, c) * weights[i];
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
