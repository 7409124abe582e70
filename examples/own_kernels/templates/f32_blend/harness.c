#include <acme/kernels/f32_blend.h>
#include <kiln/harness.h>

void acme_prepare_f32_blend(kiln_case* test) {
  const size_t length = test->shape[0];
  acme_f32_blend_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  args->length = length;
  args->from = kiln_case_floats(test, length);
  args->to = kiln_case_floats(test, length);
  args->weight = *kiln_case_floats(test, 1);
  args->output = kiln_case_output(test, length);
  test->flops = 3.0 * (double)length;
  test->bytes = 12.0 * (double)length;
  if (test->timing) return;

  const double weight = args->weight;
  for (size_t i = 0; i < length; i++) {
    // Three roundings, of values below 4.
    kiln_case_expect(test, i, (1 - weight) * args->from[i] + weight * args->to[i], 3.6e-7);
  }
}
