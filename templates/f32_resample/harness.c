#include <kiln/harness.h>
#include <kiln/kernels/f32_resample.h>

// Evenly spread over `size` places, forwards or backwards.
static const kiln_sample* make_samples(kiln_case* test, size_t count, size_t size) {
  kiln_sample* samples =
      (kiln_sample*)kiln_case_floats(test, count * sizeof *samples / sizeof(float));
  const bool backwards = kiln_case_pick(test, 4) == 1;
  for (size_t i = 0; i < count; i++) {
    const uint32_t first = (uint32_t)((backwards ? count - 1 - i : i) * size / count);
    const bool alone = first + 1 == size || kiln_case_pick(test, 8) == 1;
    samples[i] = (kiln_sample){first, alone ? first : first + 1,
                               (float)(1 + kiln_case_pick(test, 99)) / 101};
  }
  return samples;
}

static size_t offset_of(const kiln_case* test, size_t channel_stride, size_t c, size_t x) {
  return test->keys[1] == KILN_NCHW ? c * channel_stride + x : x * channel_stride + c;
}

static void expect_pixel(kiln_case* test, const kiln_f32_resample_kernel_args* args, size_t c,
                         size_t y, size_t x) {
  const bool linear = test->keys[0] == KILN_RESIZE_LINEAR;
  const kiln_sample row = args->rows[y];
  const kiln_sample column = args->columns[x];
  kiln_sum sum = {0};
  for (size_t corner = 0; corner < (linear ? 4 : 1); corner++) {
    const float* line =
        args->input + (corner / 2 ? row.second : row.first) * args->input_row_stride;
    const double value = line[offset_of(test, args->input_channel_stride, c,
                                        corner % 2 ? column.second : column.first)];
    const double weight = (corner / 2 ? row.weight : 1.0 - row.weight) *
                          (corner % 2 ? column.weight : 1.0 - column.weight);
    kiln_sum_add(&sum, linear ? value * weight : value);
  }
  kiln_case_expect(test,
                   y * args->output_row_stride + offset_of(test, args->output_channel_stride, c, x),
                   sum.value, linear ? 4e-7 * sum.magnitude : 0);
}

// Chooses the strides of an image, and gives the floats that it spans.
static size_t lay_out(kiln_case* test, size_t channels, size_t height, size_t width,
                      size_t* row_stride, size_t* channel_stride) {
  const bool planar = test->keys[1] == KILN_NCHW;
  const size_t pixel = planar ? 1 : channels + kiln_case_pick(test, 3);
  *row_stride = width * pixel + kiln_case_pick(test, 2);
  *channel_stride = planar ? height * *row_stride + kiln_case_pick(test, 3) : pixel;
  return (height - 1) * *row_stride + offset_of(test, *channel_stride, channels - 1, width - 1) + 1;
}

void kiln_prepare_f32_resample(kiln_case* test) {
  kiln_f32_resample_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  // Checks need few planes in NCHW, and few pixels in NHWC, where vectors run the other way.
  const bool planar = test->keys[1] == KILN_NCHW;
  const size_t channels = args->channels =
      planar && !test->timing ? 1 + test->shape[0] % 3 : test->shape[0];
  const size_t height = args->height = test->shape[1];
  const size_t width = args->width =
      !planar && !test->timing ? 1 + test->shape[2] % 5 : test->shape[2];
  const size_t input_height = 1 + height * (1 + kiln_case_pick(test, 6)) / 3;
  args->input_width = 1 + width * (1 + kiln_case_pick(test, 6)) / 3;
  args->rows = make_samples(test, height, input_height);
  args->columns = make_samples(test, width, args->input_width);
  const size_t count = lay_out(test, channels, input_height, args->input_width,
                               &args->input_row_stride, &args->input_channel_stride);
  float* input = kiln_case_floats(test, count);
  kiln_case_spoil(test, input, count);
  args->input = input;
  args->output =
      kiln_case_output(test, lay_out(test, channels, height, width, &args->output_row_stride,
                                     &args->output_channel_stride));
  test->bytes = 4.0 * (double)(count + channels * height * width);
  if (test->timing) return;

  for (size_t i = 0; i < channels * height * width; i++) {
    expect_pixel(test, args, i % channels, i / channels / width, i / channels % width);
  }
}
