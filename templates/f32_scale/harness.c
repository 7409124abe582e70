#include <kiln/harness.h>
#include <kiln/kernels/f32_scale.h>
#include <math.h>

void kiln_prepare_f32_scale(kiln_case* test) {
  const bool planar = test->keys[0] == KILN_NCHW;
  kiln_f32_scale_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  args->rows = test->shape[0];
  args->length = test->shape[1];
  const size_t count = args->rows * args->length;
  const size_t channels = planar ? args->rows : args->length;
  args->output = kiln_case_output(test, count);
  float* input = kiln_case_pick(test, 3) == 1 ? args->output : kiln_case_floats(test, count);
  kiln_case_spoil(test, input, count);
  args->input = input;
  args->scale = kiln_case_pick(test, 8) == 1 ? NULL : kiln_case_floats(test, channels);
  args->bias = kiln_case_pick(test, 8) == 1 ? NULL : kiln_case_floats(test, channels);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)count;
  test->bytes = 8.0 * (double)count;
  if (test->timing) return;

  for (size_t i = 0; i < count; i++) {
    const size_t channel = planar ? i / args->length : i % args->length;
    const double product = (double)input[i] * (args->scale ? args->scale[channel] : 1);
    const double bias = args->bias ? args->bias[channel] : 0;
    kiln_case_expect(test, i, kiln_clamped(product + bias, args->clamp),
                     1.2e-7 * (fabs(product) + fabs(bias)));
  }
}
