#include <kiln/harness.h>
#include <kiln/kernels/i8_gemm.h>
#include <math.h>

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

static int64_t element(const void* data, kiln_type type, size_t i) {
  if (type == KILN_I16) return ((const int16_t*)data)[i];
  return type == KILN_I8 ? ((const int8_t*)data)[i] : ((const uint8_t*)data)[i];
}

typedef struct {
  kiln_type type;
  int32_t zero_point, min, max;
} byte_output;

static byte_output pick_bytes(kiln_case* test) {
  const kiln_type type = kiln_case_pick(test, 2) ? KILN_I8 : KILN_U8;
  const int32_t lowest = type == KILN_I8 ? -128 : 0;
  byte_output bytes = {type, lowest + (int32_t)kiln_case_pick(test, 256), lowest, lowest + 255};
  if (kiln_case_pick(test, 2)) {
    bytes.min += (int32_t)kiln_case_pick(test, 128);
    bytes.max -= (int32_t)kiln_case_pick(test, 128);
  }
  return bytes;
}

static double requantised(float value, byte_output bytes) {
  return kiln_clamped((double)rintf(value) + bytes.zero_point,
                      (kiln_clamp){(float)bytes.min, (float)bytes.max});
}

// Mostly scales that bring a typical sum into a byte. Powers of two make ties, and 0.99 takes sums
// as far as the kernels allow.
static float* pick_scales(kiln_case* test, size_t count, double typical_sum) {
  float* scale = kiln_case_floats(test, count);
  for (size_t i = 0; i < count; i++) {
    const size_t choice = kiln_case_pick(test, 8);
    const double fitting = fmin(fabs((double)scale[i]) * 200 / typical_sum, 0.99);
    scale[i] = choice == 1 ? 0.99f : choice == 2 ? 0.5f : (float)fitting;
  }
  return scale;
}

static void expect_products(kiln_case* test, const kiln_i8_gemm_kernel_args* args,
                            byte_output bytes) {
  const kiln_type type = (kiln_type)test->keys[0];
  const kiln_type weight_type = kiln_kernel_weight_type(test->kernel);
  const size_t panel = kiln_kernel_panel(test->kernel);
  const size_t group = kiln_kernel_k_group(test->kernel);
  for (size_t index = 0; index < args->m * args->n; index++) {
    const size_t row = index / args->n;
    const size_t column = index % args->n;
    const size_t start = args->row_starts != NULL ? args->row_starts[row] : row * args->a_stride;
    size_t b = (column - column % panel) * args->pieces * args->k + column % panel * group;
    int64_t sum = args->bias[column];
    for (size_t piece = 0; piece < args->pieces; piece++) {
      for (size_t first = 0; first < args->k; first += group, b += panel * group) {
        for (size_t i = 0; i < group; i++) {
          sum += element(args->a, type, start + args->piece_starts[piece] + first + i) *
                 element(args->packed, weight_type, b + i);
        }
      }
    }
    const int32_t wrapped = (int32_t)sum;
    kiln_case_expect(
        test, row * args->output_stride + column,
        args->scale != NULL ? requantised((float)wrapped * args->scale[column], bytes) : wrapped,
        0);
  }
}

void kiln_prepare_i8_gemm(kiln_case* test) {
  const kiln_type type = (kiln_type)test->keys[0];
  const size_t m = test->shape[0], n = test->shape[1];
  const size_t k = round_up(test->shape[2], kiln_kernel_k_group(test->kernel));
  const size_t pieces = 1 + kiln_case_pick(test, 3);
  const size_t columns = round_up(n, kiln_kernel_panel(test->kernel));
  const size_t a_stride = k + kiln_case_pick(test, 4);
  const byte_output bytes = pick_bytes(test);

  // Rows and pieces both run backwards, which no kernel could guess.
  size_t* row_starts = NULL;
  if (kiln_case_pick(test, 2)) {
    row_starts = (size_t*)kiln_case_bytes(test, m * sizeof *row_starts);
    for (size_t i = 0; i < m; i++) row_starts[i] = (m - 1 - i) * a_stride;
  }
  size_t* piece_starts = (size_t*)kiln_case_bytes(test, pieces * sizeof *piece_starts);
  for (size_t i = 0; i < pieces; i++) piece_starts[i] = (pieces - 1 - i) * 5;
  const size_t a_count = (m - 1) * a_stride + piece_starts[0] + k;

  int32_t* bias = kiln_case_input(test, KILN_I32, columns);
  for (size_t i = 0; i < columns && type != KILN_I16; i++) bias[i] /= 1 << 17;
  const double typical_sum = type == KILN_I16 ? 1e9 : 1e4 * sqrt((double)(pieces * k));
  const bool raw = kiln_case_pick(test, 3) == 1;
  const size_t output_stride = n + kiln_case_pick(test, 4);
  kiln_i8_gemm_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_gemm_kernel_args){m, n, k, pieces, kiln_case_input(test, type, a_count)};
  args->a_stride = a_stride, args->row_starts = row_starts, args->piece_starts = piece_starts;
  const size_t weight_count = columns * pieces * k;
  int8_t* packed = kiln_case_input(test, kiln_kernel_weight_type(test->kernel), weight_count);
  for (size_t i = 0; i < weight_count && test->keys[1]; i++)
    packed[i] = (int8_t)((packed[i] + 1) >> 1);
  args->packed = packed;
  args->bias = bias;
  args->scale = raw ? NULL : pick_scales(test, columns, typical_sum);
  args->zero_point = bytes.zero_point, args->min = bytes.min, args->max = bytes.max;
  args->output =
      kiln_case_output_of(test, raw ? KILN_I32 : bytes.type, (m - 1) * output_stride + n);
  args->output_stride = output_stride;
  test->flops = 2.0 * (double)m * (double)n * (double)(pieces * k);
  test->bytes = (double)((a_count + pieces * k * n) * kiln_type_bytes(type) + m * n);
  if (!test->timing) expect_products(test, args, bytes);
}

void kiln_prepare_i8_stage(kiln_case* test) {
  const size_t rows = test->shape[0], length = test->shape[1];
  const bool widens = test->keys[0] == 2;
  const byte_output bytes = pick_bytes(test);
  kiln_i8_stage_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_stage_kernel_args){rows, length, NULL, bytes.type, bytes.zero_point};
  args->input_stride = length + kiln_case_pick(test, 4);
  args->output_stride = length + kiln_case_pick(test, 4);
  args->input = kiln_case_input(test, bytes.type, (rows - 1) * args->input_stride + length);
  args->output = kiln_case_output_of(test, widens ? KILN_I16 : KILN_U8,
                                     (rows - 1) * args->output_stride + length);
  test->bytes = (double)(rows * length * (1 + test->keys[0]));
  for (size_t i = 0; i < rows * length && !test->timing; i++) {
    const int64_t value =
        element(args->input, bytes.type, i / length * args->input_stride + i % length) -
        args->offset;
    kiln_case_expect(test, i / length * args->output_stride + i % length,
                     (double)(widens ? value : (uint8_t)value), 0);
  }
}

void kiln_prepare_i8_rescale(kiln_case* test) {
  const size_t rows = test->shape[0], length = test->shape[1];
  const size_t readable = round_up(length, test->kernel->tile_columns);
  const bool to_floats = test->keys[0] == KILN_F32;
  const byte_output bytes = pick_bytes(test);
  const size_t sums_stride = length + kiln_case_pick(test, 4);
  const size_t count = (rows - 1) * sums_stride + readable;
  int32_t* sums = kiln_case_input(test, KILN_I32, count);
  for (size_t i = 0; i < count; i++) sums[i] /= 1 << (kiln_case_pick(test, 4) == 1 ? 0 : 22);
  float* scale = pick_scales(test, readable, 256);
  if (kiln_case_pick(test, 4) == 1) scale[0] = 3e38f;
  kiln_i8_rescale_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i8_rescale_kernel_args){
      rows,      length,   sums, scale, kiln_case_floats(test, readable), bytes.zero_point,
      bytes.min, bytes.max};
  args->sums_stride = sums_stride;
  args->output_stride = length + kiln_case_pick(test, 4);
  args->output = kiln_case_output_of(test, to_floats ? KILN_F32 : bytes.type,
                                     (rows - 1) * args->output_stride + length);
  test->bytes = (double)(rows * length * (to_floats ? 8 : 5));
  for (size_t i = 0; i < rows * length && !test->timing; i++) {
    const size_t row = i / length, column = i % length;
    const float scaled = (float)sums[row * sums_stride + column] * scale[column];
    const float value = scaled + args->bias[column];
    kiln_case_expect(test, row * args->output_stride + column,
                     to_floats ? value : requantised(value, bytes), 0);
  }
}
