#include <kiln/harness.h>
#include <kiln/kernels/f32_rotary.h>
#include <math.h>

void kiln_prepare_f32_rotary(kiln_case* test) {
  kiln_f32_rotary_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const bool interleaved = test->keys[0];
  const size_t rows = args->rows = test->shape[0];
  const size_t pairs = args->pairs = test->shape[1];
  const bool in_place = kiln_case_pick(test, 3) == 1;
  const size_t output_stride = 2 * pairs + kiln_case_pick(test, 3);
  const size_t input_stride = in_place ? output_stride : 2 * pairs + kiln_case_pick(test, 3);
  args->input_stride = (ptrdiff_t)input_stride;
  args->output_stride = (ptrdiff_t)output_stride;
  args->output = kiln_case_output(test, (rows - 1) * output_stride + 2 * pairs);
  args->input =
      in_place ? args->output : kiln_case_floats(test, (rows - 1) * input_stride + 2 * pairs);
  args->cos = kiln_case_floats(test, pairs);
  args->sin = kiln_case_floats(test, pairs);
  test->bytes = 16.0 * (double)(rows * pairs);

  for (size_t index = 0; index < rows * pairs && !test->timing; index++) {
    const size_t row = index / pairs, i = index % pairs;
    const size_t x_at = interleaved ? 2 * i : i, y_at = interleaved ? 2 * i + 1 : pairs + i;
    const double x = args->input[row * input_stride + x_at];
    const double y = args->input[row * input_stride + y_at];
    const double bound = 2e-7 * (fabs(x) + fabs(y));
    kiln_case_expect(test, row * output_stride + x_at, x * args->cos[i] - y * args->sin[i], bound);
    kiln_case_expect(test, row * output_stride + y_at, x * args->sin[i] + y * args->cos[i], bound);
  }
}
