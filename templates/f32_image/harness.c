#include <kiln/harness.h>
#include <kiln/kernels/f32_image.h>

void kiln_prepare_f32_image(kiln_case* test) {
  const size_t pixel_bytes = test->keys[0];
  const size_t channels = test->keys[1];
  const bool planar = test->keys[2] == KILN_NCHW;
  kiln_f32_image_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t height = args->height = test->shape[0];
  const size_t width = args->width = test->shape[1];
  args->row_stride = width * pixel_bytes + kiln_case_pick(test, 4);
  args->plane_stride = height * width + kiln_case_pick(test, 4);
  args->reverse = kiln_case_pick(test, 2) == 0;
  args->pixels = kiln_case_bytes(test, (height - 1) * args->row_stride + width * pixel_bytes);
  const size_t channel_step = planar ? args->plane_stride : 1;
  const size_t pixel_step = planar ? 1 : channels;
  args->output =
      kiln_case_output(test, (channels - 1) * channel_step + (height * width - 1) * pixel_step + 1);
  const float* random = kiln_case_floats(test, 6);
  for (size_t c = 0; c < 3; c++) {
    args->mean[c] = 128 + 100 * random[c];
    args->scale[c] = random[3 + c];
  }
  test->bytes = (double)(height * width * (pixel_bytes + channels * sizeof(float)));
  if (test->timing) return;

  for (size_t i = 0; i < height * width; i++) {
    const uint8_t* pixel = args->pixels + i / width * args->row_stride + i % width * pixel_bytes;
    for (size_t c = 0; c < channels; c++) {
      const double value = pixel[pixel_bytes == 1 ? 0 : args->reverse ? 2 - c : c];
      // Each step rounds to float once, so the answer is exact.
      const double centred = (float)(value - args->mean[c]);
      kiln_case_expect(test, c * channel_step + i * pixel_step, (float)(centred * args->scale[c]),
                       0);
    }
  }
}
