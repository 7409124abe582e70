#include <kiln/harness.h>
#include <kiln/kernels/i8_dwconv.h>

#include "harness/quantised.h"

// One axis of a window, and an input size that gives `outputs`.
typedef struct {
  size_t kernel, stride, dilation, pad, input;
} axis;

static axis pad_axis(kiln_case* test, axis a, size_t outputs) {
  const size_t span = (outputs - 1) * a.stride + (a.kernel - 1) * a.dilation + 1;
  const size_t pads[] = {a.kernel / 2, a.kernel / 2, 0, kiln_case_pick(test, a.kernel + 2)};
  a.pad = pads[kiln_case_pick(test, 4)];
  const size_t both = a.pad + pads[kiln_case_pick(test, 4)];
  a.input = span > both ? span - both : 1;
  return a;
}

static axis any_axis(kiln_case* test) {
  return (axis){1 + (2 + kiln_case_pick(test, 4)) % 4, 1 + kiln_case_pick(test, 3),
                1 + kiln_case_pick(test, 3)};
}

static axis vertical_axis(kiln_case* test, size_t width, size_t stride) {
  if (kiln_case_pick(test, 3) != 1) return (axis){width, stride, 1};
  return (axis){1 + kiln_case_pick(test, width), 1 + kiln_case_pick(test, 4), 1};
}

// Most channels spread their sums over the output's range. Some land on ties, some saturate, and
// some have a sum that a float must round.
static void make_channels(kiln_case* test, kiln_i8_dwconv_kernel_args* args) {
  int32_t* bias = kiln_case_input(test, KILN_I32, args->channels);
  float* scale = kiln_case_floats(test, args->channels);
  for (size_t c = 0; c < args->channels; c++) {
    if (kiln_case_pick(test, 8) == 1) {
      bias[c] /= 2 << kiln_case_pick(test, 8);
      scale[c] = (float)kiln_case_pick(test, 100) / (fabsf((float)bias[c]) + 1e5f);
    } else {
      bias[c] %= 20000;
      scale[c] =
          (float[]){0.003f + 0.002f * scale[c], 0x1p-8f, 0, 100}[kiln_case_pick(test, 40) / 13];
    }
  }
  args->bias = bias;
  args->scale = scale;
}

static void expect_output(kiln_case* test, const kiln_i8_dwconv_kernel_args* args, size_t y,
                          size_t x, size_t c) {
  int64_t sum = args->bias[c];
  for (size_t ky = 0; ky < args->kernel_height; ky++) {
    for (size_t kx = 0; kx < args->kernel_width; kx++) {
      // Padding above or to the left wraps round to a huge index.
      const size_t row = y * args->stride_height + ky * args->dilation_height - args->pad_top;
      const size_t column = x * args->stride_width + kx * args->dilation_width - args->pad_left;
      if (row >= args->input_height || column >= args->input_width) continue;
      const size_t at = row * args->input_row_stride + column * args->input_pixel_stride + c;
      const int64_t value = value_of(((const uint8_t*)args->input)[at], args->input_type);
      sum += (value - args->input_zero_point) *
             args->weights[(ky * args->kernel_width + kx) * args->tap_stride + c];
    }
  }
  expect_level(
      test,
      (uint8_t*)args->output + y * args->output_row_stride + x * args->output_pixel_stride + c,
      (float)((double)(float)sum * args->scale[c]), args->output_zero_point, args->clamp);
}

// Chooses the strides of an image, and gives the bytes that it spans.
static size_t lay_out(kiln_case* test, size_t height, size_t width, size_t* row, size_t* pixel) {
  *pixel = test->shape[0] + kiln_case_pick(test, 3);
  *row = width * *pixel + kiln_case_pick(test, 3);
  return (height - 1) * *row + (width - 1) * *pixel + test->shape[0];
}

void kiln_prepare_i8_dwconv(kiln_case* test) {
  const size_t channels = test->shape[0], height = test->shape[1], width = test->shape[2];
  const size_t kernel = test->keys[0], stride = test->keys[1];
  const axis v =
      pad_axis(test, kernel != 0 ? vertical_axis(test, kernel, stride) : any_axis(test), height);
  const axis h = pad_axis(test, kernel != 0 ? (axis){kernel, stride, 1} : any_axis(test), width);
  kiln_i8_dwconv_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_dwconv_kernel_args){channels,   v.input,  h.input,  height,   width,
                                       v.kernel,   h.kernel, v.stride, h.stride, v.dilation,
                                       h.dilation, v.pad,    h.pad};
  const kiln_quantisation in = case_quantisation(test, 1), out = case_quantisation(test, 1);
  const size_t taps = v.kernel * h.kernel;
  const size_t inputs =
      lay_out(test, v.input, h.input, &args->input_row_stride, &args->input_pixel_stride);
  const size_t outputs =
      lay_out(test, height, width, &args->output_row_stride, &args->output_pixel_stride);
  args->input = kiln_case_input(test, in.type, inputs);
  if (kiln_case_pick(test, 50) == 1) args->input_height = args->input_width = 0;
  args->input_type = in.type;
  args->input_zero_point = in.zero_point;
  args->tap_stride = channels + kiln_case_pick(test, 3);
  args->weights = kiln_case_input(test, KILN_I8, (taps - 1) * args->tap_stride + channels);
  make_channels(test, args);
  args->output = kiln_case_output_of(test, KILN_U8, outputs);
  args->output_zero_point = out.zero_point;
  args->clamp = case_i8_clamp(test, out.type);
  test->flops = 2.0 * (double)(height * width * channels * taps);
  test->bytes = (double)(inputs + outputs);
  if (test->timing) return;

  for (size_t i = 0; i < height * width * channels; i++)
    expect_output(test, args, i / channels / width, i / channels % width, i % channels);
}
