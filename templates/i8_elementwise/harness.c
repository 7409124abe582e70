#include <kiln/harness.h>
#include <kiln/kernels/i8_elementwise.h>

#include "harness/quantised.h"

// A matrix of the case's shape.
typedef struct {
  uint8_t* data;
  size_t stride;
} matrix;

static size_t span_of(const kiln_case* test, size_t stride) {
  return (test->shape[0] - 1) * stride + test->shape[1];
}

static matrix make_output(kiln_case* test) {
  const size_t stride = test->shape[1] + kiln_case_pick(test, 2);
  test->bytes = (double)(test->shape[0] * test->shape[1]);
  return (matrix){kiln_case_output_of(test, KILN_U8, span_of(test, stride)), stride};
}

// Sometimes the output itself.
static matrix make_input(kiln_case* test, matrix output) {
  test->bytes += (double)(test->shape[0] * test->shape[1]);
  if (kiln_case_pick(test, 4) == 1) return output;
  const size_t stride = test->shape[1] + kiln_case_pick(test, 2);
  return (matrix){kiln_case_input(test, KILN_U8, span_of(test, stride)), stride};
}

static uint8_t* element(const kiln_case* test, matrix m, size_t i) {
  return m.data + i / test->shape[1] * m.stride + i % test->shape[1];
}

static matrix make_second_operand(kiln_case* test, matrix output, bool per_row) {
  if (per_row) {
    const size_t stride = (1 + kiln_case_pick(test, 3)) % 3;
    return (matrix){kiln_case_input(test, KILN_U8, (test->shape[0] - 1) * stride + 1), stride};
  }
  if (kiln_case_pick(test, 4) == 1) return (matrix){kiln_case_bytes(test, test->shape[1]), 0};
  return make_input(test, output);
}

void kiln_prepare_i8_binary(kiln_case* test) {
  const kiln_binary_op op = (kiln_binary_op)test->keys[0];
  const bool per_row = test->keys[1] != 0;
  const matrix output = make_output(test);
  const matrix a = make_input(test, output);
  const matrix b = make_second_operand(test, output, per_row);
  kiln_i8_binary_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_binary_kernel_args){test->shape[0], test->shape[1], a.data,   b.data,
                                       output.data,    a.stride,       b.stride, output.stride};
  args->a_quantisation = case_quantisation(test, 0.031f);
  args->b_quantisation = case_quantisation(test, 0.017f);
  args->output_quantisation = case_quantisation(test, 0.043f);
  args->clamp = case_i8_clamp(test, args->output_quantisation.type);
  if (test->timing) return;

  for (size_t i = 0; i < args->rows * args->length; i++) {
    const double x = dequantised(*element(test, a, i), args->a_quantisation);
    const double y =
        dequantised(*element(test, b, per_row ? i - i % args->length : i), args->b_quantisation);
    const double result = (float)(op == KILN_ADD ? x + y : op == KILN_SUBTRACT ? x - y : x * y);
    expect_level(test, element(test, output, i), (float)(result / args->output_quantisation.scale),
                 args->output_quantisation.zero_point, args->clamp);
  }
}

void kiln_prepare_i8_requantise(kiln_case* test) {
  const matrix output = make_output(test);
  const matrix input = make_input(test, output);
  kiln_i8_requantise_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_requantise_kernel_args){test->shape[0], test->shape[1], input.data,
                                           output.data,    input.stride,   output.stride};
  args->input_quantisation = case_quantisation(test, 0.031f);
  args->output_quantisation = case_quantisation(test, 0.043f);
  if (test->timing) return;

  for (size_t i = 0; i < args->rows * args->length; i++) {
    expect_quantised(test, element(test, output, i),
                     dequantised(*element(test, input, i), args->input_quantisation),
                     args->output_quantisation);
  }
}

void kiln_prepare_i8_lookup(kiln_case* test) {
  const matrix output = make_output(test);
  const matrix input = make_input(test, output);
  kiln_i8_lookup_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_lookup_kernel_args){test->shape[0],
                                       test->shape[1],
                                       input.data,
                                       output.data,
                                       input.stride,
                                       output.stride,
                                       kiln_case_bytes(test, 256)};
  if (test->timing) return;

  for (size_t i = 0; i < args->rows * args->length; i++)
    kiln_case_expect_at(test, element(test, output, i), args->bytes[*element(test, input, i)], 0);
}
