#include <kiln/harness.h>
#include <kiln/kernels/i8_pool.h>

#include "harness/quantised.h"

static void expect_window(kiln_case* test, const kiln_i8_pool_kernel_args* args,
                          const uint8_t* input, const uint8_t* output) {
  const kiln_quantisation in = args->input_quantisation, out = args->output_quantisation;
  int32_t largest = INT32_MIN, sum = 0;
  for (size_t y = 0; y < args->window_height; y++) {
    for (size_t x = 0; x < args->window_width; x++) {
      const int32_t value = value_of(input[y * args->down + x * args->across], in.type);
      largest = value > largest ? value : largest;
      sum += value - in.zero_point;
    }
  }
  if (test->keys[0] == KILN_POOL_MAX) {
    kiln_case_expect_at(test, output, (uint8_t)largest, 0);
    return;
  }
  const double factor = (float)((double)in.scale / (float)((double)out.scale * args->count));
  expect_level(test, output, (float)(sum * factor), out.zero_point, whole_range(out.type));
}

void kiln_prepare_i8_pool(kiln_case* test) {
  const size_t pixels = test->shape[0], channels = test->shape[1];
  const size_t height = test->shape[2], width = test->shape[3];
  kiln_i8_pool_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_pool_kernel_args){pixels, channels, height, width};
  args->across = channels + kiln_case_pick(test, 3);
  args->input_stride = (2 - kiln_case_pick(test, 2)) * args->across;
  args->output_stride = channels + kiln_case_pick(test, 3);
  const size_t row = (pixels - 1) * args->input_stride + (width - 1) * args->across + channels;
  args->down = row + kiln_case_pick(test, 3);
  const uint8_t* input = args->input =
      kiln_case_input(test, KILN_U8, (height - 1) * args->down + row);
  const uint8_t* output = args->output =
      kiln_case_output_of(test, KILN_U8, (pixels - 1) * args->output_stride + channels);
  args->input_quantisation = case_quantisation(test, 0.031f);
  args->output_quantisation = case_quantisation(test, 0.031f);
  args->count = (float)(height * width + kiln_case_pick(test, 2));
  test->bytes = (double)(height * row + pixels * channels);
  if (test->timing) return;

  for (size_t i = 0; i < pixels * channels; i++) {
    expect_window(test, args, input + i / channels * args->input_stride + i % channels,
                  output + i / channels * args->output_stride + i % channels);
  }
}
