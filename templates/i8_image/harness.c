#include <kiln/harness.h>
#include <kiln/kernels/i8_image.h>

#include "harness/quantised.h"

void kiln_prepare_i8_image(kiln_case* test) {
  const size_t height = test->shape[0], width = test->shape[1], count = height * width;
  kiln_i8_image_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_image_kernel_args){width, height};
  const size_t bytes = args->pixel_bytes = (size_t[]){3, 4, 1}[kiln_case_pick(test, 3)];
  const size_t channels = args->channels = bytes == 1 && kiln_case_pick(test, 2) == 1 ? 1 : 3;
  args->layout = kiln_case_pick(test, 2) == 0 ? KILN_NHWC : KILN_NCHW;
  args->reverse = kiln_case_pick(test, 2) == 0;
  args->row_stride = width * bytes + kiln_case_pick(test, 4);
  args->plane_stride = count + kiln_case_pick(test, 4);
  args->pixels = kiln_case_bytes(test, (height - 1) * args->row_stride + width * bytes);
  const size_t channel_step = args->layout == KILN_NCHW ? args->plane_stride : 1;
  const size_t pixel_step = args->layout == KILN_NCHW ? 1 : channels;
  const uint8_t* output = args->output = kiln_case_output_of(
      test, KILN_U8, (channels - 1) * channel_step + (count - 1) * pixel_step + 1);
  for (size_t c = 0; c < 3; c++) {
    args->mean[c] = 100 + (float)kiln_case_pick(test, 100) / 2;
    args->scale[c] = 0.0125f * (float)(1 + kiln_case_pick(test, 4));
  }
  args->quantisation = case_quantisation(test, 0.021f);
  test->bytes = (double)(count * (bytes + channels));
  if (test->timing) return;

  for (size_t i = 0; i < count * channels; i++) {
    const size_t at = i / channels, c = i % channels;
    const uint8_t* pixel = args->pixels + at / width * args->row_stride + at % width * bytes;
    const double value = pixel[bytes == 1 ? 0 : args->reverse ? 2 - c : c];
    const double centred = (float)(value - args->mean[c]);
    expect_quantised(test, output + c * channel_step + at * pixel_step,
                     (float)(centred * args->scale[c]), args->quantisation);
  }
}
