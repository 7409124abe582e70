#include <kiln/harness.h>
#include <kiln/kernels/i8_resample.h>

#include "harness/quantised.h"

// `count` samples, spread over half as many places and one more.
static const kiln_sample* make_samples(kiln_case* test, size_t count) {
  kiln_sample* samples = kiln_case_input(test, KILN_I32, count * sizeof *samples / sizeof(int32_t));
  for (uint32_t i = 0; i < count; i++) {
    const float weights[] = {0.25f, 0.5f, (float)kiln_case_pick(test, 101) / 101};
    samples[i] = (kiln_sample){i / 2, i / 2 + 1, weights[kiln_case_pick(test, 3)]};
  }
  return samples;
}

static double blended(double first, double second, double weight) {
  return (float)(first + (float)((float)(second - first) * weight));
}

static void expect_element(kiln_case* test, const kiln_i8_resample_kernel_args* args, size_t y,
                           size_t x, size_t c) {
  const kiln_quantisation in = args->input_quantisation, out = args->output_quantisation;
  const kiln_sample row = args->rows[y], column = args->columns[x];
  const uint8_t* corner = (const uint8_t*)args->input + row.first * args->input_row_stride +
                          column.first * args->input_pixel_stride + c;
  const uint8_t* output =
      (uint8_t*)args->output + y * args->output_row_stride + x * args->output_pixel_stride + c;
  if (test->keys[0] == KILN_RESIZE_NEAREST) {
    kiln_case_expect_at(test, output, *corner, 0);
    return;
  }
  double sides[2];
  for (size_t side = 0; side < 2; side++) {
    const uint8_t* upper = corner + side * args->input_pixel_stride;
    sides[side] =
        blended(value_of(*upper, in.type) - in.zero_point,
                value_of(upper[args->input_row_stride], in.type) - in.zero_point, row.weight);
  }
  const double factor = (float)((double)in.scale / out.scale);
  expect_level(test, output, (float)(blended(sides[0], sides[1], column.weight) * factor),
               out.zero_point, whole_range(out.type));
}

// Chooses the strides of an image, and gives the bytes that it spans.
static size_t lay_out(kiln_case* test, size_t height, size_t width, size_t* row, size_t* pixel) {
  *pixel = test->shape[0] + kiln_case_pick(test, 3);
  *row = width * *pixel + kiln_case_pick(test, 3);
  return (height - 1) * *row + (width - 1) * *pixel + test->shape[0];
}

void kiln_prepare_i8_resample(kiln_case* test) {
  const size_t channels = test->shape[0], height = test->shape[1], width = test->shape[2];
  kiln_i8_resample_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_resample_kernel_args){channels, height, width};
  args->rows = make_samples(test, height);
  args->columns = make_samples(test, width);
  const size_t inputs = lay_out(test, (height + 3) / 2, (width + 3) / 2, &args->input_row_stride,
                                &args->input_pixel_stride);
  const size_t outputs =
      lay_out(test, height, width, &args->output_row_stride, &args->output_pixel_stride);
  args->input = kiln_case_input(test, KILN_U8, inputs);
  args->output = kiln_case_output_of(test, KILN_U8, outputs);
  args->input_quantisation = case_quantisation(test, 0.031f);
  args->output_quantisation = case_quantisation(test, 0.031f);
  test->bytes = (double)(inputs + outputs);
  if (test->timing) return;

  for (size_t i = 0; i < height * width * channels; i++)
    expect_element(test, args, i / channels / width, i / channels % width, i % channels);
}
