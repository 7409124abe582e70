#include <kiln/harness.h>
#include <kiln/kernels/f16_gemm.h>
#include <math.h>
#include <string.h>

#include "harness/halves.h"

// Any float, but mostly one in the range of f16, and often at a tie or next to one.
static float awkward_float(kiln_case* test) {
  uint32_t bits = (uint32_t)(kiln_case_pick(test, 1 << 16) << 16 | kiln_case_pick(test, 1 << 16));
  if (kiln_case_pick(test, 4) != 0) {
    bits = (bits & 0x807FFFFF) | (uint32_t)(100 + kiln_case_pick(test, 45)) << 23;
  }
  if (kiln_case_pick(test, 2) != 0) {
    bits = (bits & ~0u << (12 + kiln_case_pick(test, 12))) + (uint32_t)kiln_case_pick(test, 3) - 1;
  }
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

void kiln_prepare_f16_convert(kiln_case* test) {
  const kiln_type from = (kiln_type)test->keys[0], to = (kiln_type)test->keys[1];
  const size_t rows = test->shape[0], length = test->shape[1];
  const size_t input_stride = length + kiln_case_pick(test, 3);
  const size_t output_stride = length + kiln_case_pick(test, 3);
  const size_t count = (rows - 1) * input_stride + length;
  void* input = kiln_case_input(test, from, count);
  void* output = kiln_case_output_of(test, to, (rows - 1) * output_stride + length);
  kiln_f16_convert_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_f16_convert_kernel_args){rows, length, input, output, input_stride, output_stride};
  test->bytes = 6.0 * (double)(rows * length);
  if (test->timing) return;

  float* floats = input;
  uint16_t* halves = input;
  for (size_t i = 0; i < count; i++) {
    if (from == KILN_F32) floats[i] = awkward_float(test);
    if (from != KILN_F32) halves[i] = (uint16_t)kiln_case_pick(test, 1 << 16);
  }
  if (from == KILN_F32) kiln_case_spoil(test, floats, count);
  for (size_t i = 0; i < rows * length; i++) {
    const size_t at = i / length * input_stride + i % length;
    const double value =
        from == KILN_F32 ? kiln_nearest_half(to, floats[at]) : kiln_half_value(from, halves[at]);
    kiln_case_expect(test, i / length * output_stride + i % length, value, 0);
  }
}

static double element(kiln_type type, const void* values, size_t index) {
  return type == KILN_F32 ? ((const float*)values)[index]
                          : kiln_half_value(type, ((const uint16_t*)values)[index]);
}

// Where weight i of a column lies, if each column has `depth` of them.
static size_t packed_at(const kiln_kernel* kernel, size_t depth, size_t column, size_t i) {
  const size_t panel = kernel->tile_columns, group = kiln_kernel_k_group(kernel);
  return (column - column % panel) * depth + (i - i % group) * panel + column % panel * group +
         i % group;
}

void kiln_prepare_f16_gemm(kiln_case* test) {
  const kiln_type input_type = (kiln_type)test->keys[0], weight_type = (kiln_type)test->keys[1];
  const size_t m = test->shape[0], n = test->shape[1], k = test->shape[2];
  const size_t taps = 1 + kiln_case_pick(test, k < 64 ? 3 : 1);
  const size_t stride = k + kiln_case_pick(test, 4), a_count = (m + taps - 2) * stride + k;
  char* a = kiln_case_input(test, input_type, a_count);
  if (input_type == KILN_F32) kiln_case_spoil(test, (float*)a, a_count);
  if (input_type != KILN_F32 && kiln_case_pick(test, 4) == 1) {
    ((uint16_t*)a)[kiln_case_pick(test, a_count)] = 0x7FC0;  // NaN, which no other row may get
  }
  const void** pieces = (const void**)kiln_case_bytes(test, taps * m * sizeof *pieces);
  for (size_t i = 0; i < taps * m; i++) {
    pieces[i] = a + (i / m + i % m) * stride * kiln_type_bytes(input_type);
  }

  const size_t panel = test->kernel->tile_columns, columns = (n + panel - 1) / panel * panel;
  const size_t group = kiln_kernel_k_group(test->kernel);
  const size_t piece = (k + group - 1) / group * group, depth = taps * piece;
  uint16_t* packed = kiln_case_input(test, weight_type, columns * depth);
  for (size_t i = 0; i < columns * taps; i++) {
    for (size_t step = k; step < piece; step++) {
      packed[packed_at(test->kernel, depth, i / taps, i % taps * piece + step)] = 0;
    }
  }

  kiln_f16_gemm_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_f16_gemm_kernel_args){m, n, k, taps, pieces, m, packed};
  args->bias = kiln_case_pick(test, 4) == 1 ? NULL : kiln_case_floats(test, n);
  args->output_stride = n + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (m - 1) * args->output_stride + n);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)m * (double)n * (double)(taps * k);
  test->bytes = (double)(a_count * kiln_type_bytes(input_type) + 2 * depth * n + 4 * m * n);

  for (size_t index = 0; index < m * n && !test->timing; index++) {
    const size_t row = index / n, column = index % n, at = row * args->output_stride + column;
    kiln_sum sum = {0};
    if (args->bias) kiln_sum_add(&sum, args->bias[column]);
    if (args->residual) kiln_sum_add(&sum, args->residual[at]);
    for (size_t tap = 0; tap < taps; tap++) {
      for (size_t i = 0; i < k; i++) {
        const size_t place = packed_at(test->kernel, depth, column, tap * piece + i);
        kiln_sum_add(&sum, element(input_type, pieces[tap * m + row], i) *
                               element(weight_type, packed, place));
      }
    }
    // The usual bound holds on Arm too. It rounds to odd, which may err twice as far as rounding to
    // the nearest, but it adds to the sum only once for each pair of products.
    kiln_case_expect_sum(test, at, sum, args->clamp);
  }
}
