#include <kiln/harness.h>
#include <kiln/kernels/f32_dwconv_chw.h>

// An input size that gives `outputs` with this padding before it, and any allowed padding after.
static size_t input_size(kiln_case* test, size_t outputs, size_t pad) {
  const size_t size = test->keys[0];
  const size_t stride = test->keys[1];
  const size_t pad_after = size / 2 - kiln_case_pick(test, size / 2 + 1);
  const size_t unused = stride - 1 - kiln_case_pick(test, stride);
  return (outputs - 1) * stride + size + unused - pad - pad_after;
}

void kiln_prepare_f32_dwconv_chw(kiln_case* test) {
  const size_t size = test->keys[0];
  const size_t stride = test->keys[1];
  kiln_f32_dwconv_chw_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t channels = args->channels = test->shape[0];
  const size_t height = args->output_height = test->shape[1];
  const size_t width = args->output_width = test->shape[2];
  args->pad_top = size / 2 - kiln_case_pick(test, size / 2 + 1);
  args->pad_left = size / 2 - kiln_case_pick(test, size / 2 + 1);
  args->input_height = input_size(test, height, args->pad_top);
  args->input_width = input_size(test, width, args->pad_left);
  const size_t gaps =
      kiln_case_pick(test, 2) == 0 ? 1 : 3;  // dense tensors have paths of their own
  args->input_row_stride = args->input_width + kiln_case_pick(test, gaps);
  args->input_plane_stride =
      args->input_height * args->input_row_stride + kiln_case_pick(test, gaps);
  args->output_row_stride = width + kiln_case_pick(test, gaps);
  args->output_plane_stride = height * args->output_row_stride + kiln_case_pick(test, gaps);
  const size_t input_count = (channels - 1) * args->input_plane_stride +
                             (args->input_height - 1) * args->input_row_stride + args->input_width;
  float* input = kiln_case_floats(test, input_count);
  kiln_case_spoil(test, input, input_count);
  args->input = input;
  args->weights = kiln_case_floats(test, channels * size * size);
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, channels);
  args->output = kiln_case_output(test, (channels - 1) * args->output_plane_stride +
                                            (height - 1) * args->output_row_stride + width);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)(channels * height * width * size * size);
  test->bytes = 4.0 * (double)(input_count + channels * height * width);
  if (test->timing) return;

  for (size_t index = 0; index < channels * height * width; index++) {
    const size_t x = index % width;
    const size_t y = index / width % height;
    const size_t c = index / width / height;
    kiln_sum sum = {0};
    if (args->bias) kiln_sum_add(&sum, args->bias[c]);
    for (size_t ky = 0; ky < size; ky++) {
      for (size_t kx = 0; kx < size; kx++) {
        // Padding above or to the left wraps round to a huge index.
        const size_t row = y * stride + ky - args->pad_top;
        const size_t column = x * stride + kx - args->pad_left;
        if (row >= args->input_height || column >= args->input_width) continue;
        kiln_sum_add(
            &sum, (double)args->weights[(c * size + ky) * size + kx] *
                      input[c * args->input_plane_stride + row * args->input_row_stride + column]);
      }
    }
    kiln_case_expect_sum(test, c * args->output_plane_stride + y * args->output_row_stride + x, sum,
                         args->clamp);
  }
}
