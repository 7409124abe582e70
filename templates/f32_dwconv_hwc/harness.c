#include <kiln/harness.h>
#include <kiln/kernels/f32_dwconv_hwc.h>

// One axis of a window, and an input size that gives `outputs` with at most `most_pad` a side.
typedef struct {
  size_t kernel, stride, dilation, pad, input;
} axis;

static axis pick_axis(kiln_case* test, size_t outputs, size_t kernel, size_t stride, bool any,
                      size_t least_kernel) {
  axis a = {kernel, stride, 1, 0, 0};
  if (any && !test->timing) {
    a.kernel = least_kernel + kiln_case_pick(test, 4);
    a.stride = 1 + kiln_case_pick(test, 3);
    a.dilation = 1 + kiln_case_pick(test, 3);
  }
  const size_t most_pad = any && !test->timing ? a.kernel + 1 : a.kernel / 2;
  const size_t span = (outputs - 1) * a.stride + (a.kernel - 1) * a.dilation + 1;
  a.pad = most_pad - kiln_case_pick(test, most_pad + 1);
  const size_t pads = a.pad + most_pad - kiln_case_pick(test, most_pad + 1);
  a.input = span > pads ? span - pads : 1;
  return a;
}

static void expect_output(kiln_case* test, const kiln_f32_dwconv_hwc_kernel_args* args, size_t y,
                          size_t x, size_t c) {
  const size_t panel = test->kernel->tile_columns;
  const size_t taps = args->kernel_height * args->kernel_width;
  const float* weights = args->packed + c / panel * taps * panel + c % panel;
  const size_t at = y * args->output_row_stride + x * args->output_pixel_stride + c;
  kiln_sum sum = {0};
  if (args->bias) kiln_sum_add(&sum, args->bias[c]);
  if (args->residual) kiln_sum_add(&sum, args->residual[at]);
  for (size_t ky = 0; ky < args->kernel_height; ky++) {
    for (size_t kx = 0; kx < args->kernel_width; kx++) {
      // Padding above or to the left wraps round to a huge index.
      const size_t row = y * args->stride_height + ky * args->dilation_height - args->pad_top;
      const size_t column = x * args->stride_width + kx * args->dilation_width - args->pad_left;
      if (row >= args->input_height || column >= args->input_width) continue;
      const double value =
          args->input[row * args->input_row_stride + column * args->input_pixel_stride + c];
      kiln_sum_add(&sum, value * weights[(ky * args->kernel_width + kx) * panel]);
    }
  }
  kiln_case_expect_sum(test, at, sum, args->clamp);
}

void kiln_prepare_f32_dwconv_hwc(kiln_case* test) {
  const bool any = test->keys[0] == 0;
  const size_t channels = test->shape[0];
  const size_t height = test->shape[1];
  const size_t width = test->shape[2];
  // Now and then, where that is cheap, a window is large enough to be summed in blocks.
  const bool large = any && channels * height * width <= 100 && kiln_case_pick(test, 4) == 1;
  const size_t least_kernel = large ? 24 : 1;
  const axis v =
      pick_axis(test, height, any ? 3 : test->keys[0], any ? 1 : test->keys[1], true, least_kernel);
  const axis h =
      pick_axis(test, width, any ? 3 : test->keys[0], any ? 1 : test->keys[1], any, least_kernel);
  kiln_f32_dwconv_hwc_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_f32_dwconv_hwc_kernel_args){channels,   v.input,  h.input,  height,   width,
                                            v.kernel,   h.kernel, v.stride, h.stride, v.dilation,
                                            h.dilation, v.pad,    h.pad};
  args->input_pixel_stride = channels + kiln_case_pick(test, 3);
  args->input_row_stride = h.input * args->input_pixel_stride + kiln_case_pick(test, 3);
  args->output_pixel_stride = channels + kiln_case_pick(test, 3);
  args->output_row_stride = width * args->output_pixel_stride + kiln_case_pick(test, 3);
  const size_t input_count =
      (v.input - 1) * args->input_row_stride + (h.input - 1) * args->input_pixel_stride + channels;
  float* input = kiln_case_floats(test, input_count);
  kiln_case_spoil(test, input, input_count);
  args->input = input;
  const size_t panel = test->kernel->tile_columns;
  const size_t taps = v.kernel * h.kernel;
  args->packed = kiln_case_floats(test, (channels + panel - 1) / panel * panel * taps);
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, channels);
  args->output = kiln_case_output(test, (height - 1) * args->output_row_stride +
                                            (width - 1) * args->output_pixel_stride + channels);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)(height * width * channels * taps);
  test->bytes = 4.0 * (double)(input_count + height * width * channels);
  if (test->timing) return;

  for (size_t pixel = 0; pixel < height * width; pixel++) {
    for (size_t c = 0; c < channels; c++) {
      expect_output(test, args, pixel / width, pixel % width, c);
    }
  }
}
