#include <kiln/harness.h>
#include <tally/kernels/u8_ones.h>

void tally_prepare_u8_ones(kiln_case* test) {
  const size_t length = test->shape[0];
  tally_u8_ones_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  args->length = length;
  args->input = kiln_case_input(test, KILN_U8, length);
  args->output = kiln_case_output_of(test, KILN_U8, length);
  test->flops = (double)length;
  test->bytes = 2.0 * (double)length;
  if (test->timing) return;

  for (size_t i = 0; i < length; i++) {
    kiln_case_expect(test, i, __builtin_popcount(args->input[i]), 0);
  }
}
