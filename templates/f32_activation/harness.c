#include <kiln/harness.h>
#include <kiln/kernels/f32_activation.h>
#include <math.h>

// Random values of a random size, perhaps in the output's place.
static float* make_input(kiln_case* test, float* output, size_t count) {
  float* input = kiln_case_pick(test, 3) == 1 ? output : kiln_case_floats(test, count);
  const float sizes[] = {6, 0.01f, 1, 30, 200};
  const float size = sizes[kiln_case_pick(test, sizeof sizes / sizeof *sizes)];
  for (size_t i = 0; i < count; i++) input[i] *= size;
  kiln_case_spoil(test, input, count);
  return input;
}

// x * gate, where a closed gate stops even an infinity.
static double gated(double x, double gate) { return gate == 0 && !isnan(x) ? 0 : x * gate; }

static double activate(size_t op, const kiln_f32_unary_kernel_args* args, double x) {
  switch (op) {
    case KILN_CLAMP:
      return kiln_clamped(x, args->clamp);
    case KILN_LEAKY_RELU:
      return (float)gated(x, x < 0 ? args->slope : 1);
    case KILN_HARDSWISH:
      return gated(x, fmin(fmax(x + 3, 0), 6) / 6);
    case KILN_SIGMOID:
      return 1 / (1 + exp(-x));
    case KILN_SILU:
      return gated(x, 1 / (1 + exp(-x)));
    case KILN_TANH:
      return tanh(x);
    default:
      return gated(x, erfc(-x / sqrt(2)) / 2);
  }
}

void kiln_prepare_f32_unary(kiln_case* test) {
  const size_t op = test->keys[0];
  kiln_f32_unary_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t length = args->length = test->shape[0];
  args->output = kiln_case_output(test, length);
  args->input = make_input(test, args->output, length);
  args->clamp = kiln_case_clamp(test);
  args->slope = (float)kiln_case_pick(test, 4) * 0.75f - 0.75f;
  test->bytes = 8.0 * (double)length;
  if (test->timing) return;

  for (size_t i = 0; i < length; i++) {
    const double answer = activate(op, args, args->input[i]);
    const double bound = fabs(op == KILN_GELU ? 2e-7 * args->input[i] : 4e-7 * answer) + 1e-35;
    kiln_case_expect(test, i, answer, op <= KILN_LEAKY_RELU ? 0 : bound);
  }
}

static void expect_softmax(kiln_case* test, const float* input, size_t first, size_t count,
                           size_t step) {
  const size_t end = first + count * step;
  double largest = -INFINITY;
  double sum = 0;
  // Not fmax, whose loop crashes the vectoriser of gcc 12 for AArch64.
  for (size_t i = first; i < end; i += step) largest = input[i] > largest ? input[i] : largest;
  for (size_t i = first; i < end; i += step) sum += exp(input[i] - largest);
  for (size_t i = first; i < end; i += step) {
    const double answer = exp(input[i] - largest) / sum;
    kiln_case_expect(test, i, answer, answer * (2e-6 + 6e-8 * (largest - input[i])) + 1e-35);
  }
}

void kiln_prepare_f32_softmax(kiln_case* test) {
  kiln_f32_softmax_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  args->output = kiln_case_output(test, rows * length);
  args->input = make_input(test, args->output, rows * length);
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++)
    expect_softmax(test, args->input, row * length, length, 1);
}

void kiln_prepare_f32_softmax_columns(kiln_case* test) {
  kiln_f32_softmax_columns_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  args->stride = length + kiln_case_pick(test, 3);
  const size_t count = (rows - 1) * args->stride + length;
  args->output = kiln_case_output(test, count);
  // The gaps between rows must keep the values that they were made with.
  args->input = make_input(
      test, args->stride == length ? args->output : kiln_case_floats(test, count), count);
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t i = 0; i < length; i++) expect_softmax(test, args->input, i, rows, args->stride);
}
