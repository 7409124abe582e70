#include <float.h>
#include <kiln/harness.h>
#include <kiln/kernels/f32_pack.h>
#include <math.h>

void kiln_prepare_f32_pack(kiln_case* test) {
  kiln_f32_pack_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t n = args->n = test->shape[0];
  const size_t k = args->k = test->shape[1];
  const size_t taps = args->taps = 1 + kiln_case_pick(test, 3);
  const bool wide = kiln_case_pick(test, 2) == 1;  // as the tiles of wide vectors are
  const size_t panel = args->panel =
      wide ? 24 + 8 * kiln_case_pick(test, 14) : 16 - kiln_case_pick(test, 16);
  const bool taps_first = kiln_case_pick(test, 2) == 0;
  args->n_stride = taps * k;
  args->tap_stride = taps_first ? k : 1;
  args->k_stride = taps_first ? 1 : taps;
  float* weights = kiln_case_floats(test, n * taps * k);
  kiln_case_spoil(test, weights, n * taps * k);
  weights[kiln_case_pick(test, n * taps * k)] = -1e-41f;
  args->weights = weights;
  const size_t count = (n + panel - 1) / panel * panel * taps * k;
  args->packed = kiln_case_output(test, count);
  test->bytes = 8.0 * (double)count;
  if (test->timing) return;

  for (size_t index = 0; index < count; index++) {
    const size_t column = index / (panel * taps * k) * panel + index % panel;
    const size_t tap = index / (panel * k) % taps;
    const size_t at =
        column * args->n_stride + tap * args->tap_stride + index / panel % k * args->k_stride;
    kiln_case_expect(test, index, column >= n || fabsf(weights[at]) < FLT_MIN ? 0 : weights[at], 0);
  }
}
