#include <kiln/harness.h>
#include <kiln/kernels/i4_gemm.h>
#include <math.h>
#include <string.h>

// 32 when timing.
static size_t pick_block(kiln_case* test) {
  const size_t blocks[] = {32, 16, 64, 128, 256};
  return blocks[kiln_case_pick(test, sizeof blocks / sizeof *blocks)];
}

static size_t divide_up(size_t size, size_t step) { return (size + step - 1) / step; }

// With `is_extreme`, every product is as large as it can be.
static void make_bytes(kiln_case* test, kiln_i4_gemm_kernel_args* args, bool is_extreme) {
  const size_t blocks = divide_up(args->k, args->block), length = blocks * args->block;
  args->a_stride = length + kiln_case_pick(test, 4);
  int8_t* a = kiln_case_input(test, KILN_I8, (args->m - 1) * args->a_stride + length);
  int32_t* sums = kiln_case_input(test, KILN_I32, args->m * blocks);
  memset(sums, 0, args->m * blocks * sizeof *sums);
  for (size_t row = 0; row < args->m; row++) {
    for (size_t i = 0; i < length; i++) {
      int8_t* byte = &a[row * args->a_stride + i];
      if (is_extreme || *byte == INT8_MIN) *byte = row % 2 ? INT8_MAX : -INT8_MAX;
      if (i >= args->k) *byte = 0;
      sums[row * blocks + i / args->block] += *byte;
    }
  }
  args->a = a, args->a_sums = sums, args->a_scales = kiln_case_floats(test, args->m * blocks);
}

static void make_floats(kiln_case* test, kiln_i4_gemm_kernel_args* args) {
  args->a_stride = args->k + kiln_case_pick(test, 4);
  const size_t count = (args->m - 1) * args->a_stride + args->k;
  float* a = kiln_case_floats(test, count);
  kiln_case_spoil(test, a, count);
  args->a = a;
}

static void make_weights(kiln_case* test, kiln_i4_gemm_kernel_args* args, bool is_extreme) {
  const size_t panel = test->kernel->tile_columns, nibble_bytes = args->block / 2 * panel;
  const size_t records = divide_up(args->n, panel) * divide_up(args->k, args->block);
  const size_t zero_bytes = args->has_zero_points ? 4 * divide_up(panel, 4) : 0;
  args->record_bytes = nibble_bytes + 4 * panel + zero_bytes + 4 * kiln_case_pick(test, 2);
  uint8_t* record = kiln_case_bytes(test, records * args->record_bytes);
  const float* scales = kiln_case_floats(test, records * panel);
  args->packed = record;
  for (size_t i = 0; i < records; i++, record += args->record_bytes) {
    if (is_extreme) memset(record, 0xFF, nibble_bytes);
    memcpy(record + nibble_bytes, scales + i * panel, 4 * panel);
    for (size_t j = 0; j < zero_bytes; j++) record[nibble_bytes + 4 * panel + j] %= 16;
  }
  test->bytes = (double)(records * args->record_bytes);
}

static kiln_sum product_of(const kiln_case* test, const kiln_i4_gemm_kernel_args* args, size_t row,
                           size_t column) {
  const size_t panel = test->kernel->tile_columns, lane = column % panel;
  const size_t blocks = divide_up(args->k, args->block);
  const bool on_bytes = args->a_scales != NULL;
  kiln_sum sum = {0};
  for (size_t block = 0; block < blocks; block++) {
    const uint8_t* record =
        (const uint8_t*)args->packed + (column / panel * blocks + block) * args->record_bytes;
    const float* scales = (const float*)(record + args->block / 2 * panel);
    const int zero = args->has_zero_points ? ((const uint8_t*)(scales + panel))[lane] : 8;
    const double scale = scales[lane] * (on_bytes ? args->a_scales[row * blocks + block] : 1.0);
    for (size_t i = 0; i < args->block && block * args->block + i < args->k; i++) {
      const int nibble = record[(i / 8 * panel + lane) * 4 + i % 4] >> (i % 8 / 4 * 4) & 15;
      const size_t at = row * args->a_stride + block * args->block + i;
      const double x =
          on_bytes ? ((const int8_t*)args->a)[at] : (double)((const float*)args->a)[at];
      kiln_sum_add(&sum, x * (nibble - zero) * scale);
    }
  }
  return sum;
}

void kiln_prepare_i4_gemm(kiln_case* test) {
  kiln_i4_gemm_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t m = test->shape[0], n = test->shape[1], panel = test->kernel->tile_columns;
  *args = (kiln_i4_gemm_kernel_args){m, n, test->shape[2], pick_block(test)};
  const bool is_extreme = kiln_case_pick(test, 4) == 1;
  if (test->keys[0] == KILN_I8) {
    make_bytes(test, args, is_extreme);
  } else {
    make_floats(test, args);
  }
  args->has_zero_points = kiln_case_pick(test, 2);
  make_weights(test, args, is_extreme);
  args->bias = kiln_case_floats(test, divide_up(n, panel) * panel);
  args->output_stride = n + kiln_case_pick(test, 4);
  args->output = kiln_case_output(test, (m - 1) * args->output_stride + n);
  args->residual = kiln_case_residual(test);
  args->clamp = kiln_case_clamp(test);
  test->flops = 2.0 * (double)m * (double)n * (double)args->k;

  for (size_t index = 0; index < m * n && !test->timing; index++) {
    const size_t at = index / n * args->output_stride + index % n;
    kiln_sum sum = product_of(test, args, index / n, index % n);
    kiln_sum_add(&sum, args->bias[index % n]);
    if (args->residual != NULL) kiln_sum_add(&sum, args->residual[at]);
    kiln_case_expect_sum(test, at, sum, args->clamp);
  }
}

static void expect_block(kiln_case* test, const kiln_i4_quantise_blocks_kernel_args* args,
                         size_t index, const float* input, size_t count) {
  float most = 0;
  for (size_t i = 0; i < count; i++) {
    if (!isnan(most)) most = isfinite(input[i]) ? fmaxf(most, fabsf(input[i])) : NAN;
  }
  double sum = 0;
  for (size_t i = 0; i < args->block; i++) {
    const double byte = i < count && most >= 0x1p-100f ? rintf(input[i] * (127 / most)) : 0;
    kiln_case_expect_at(test, args->bytes + index * args->block + i, byte, 0);
    sum += byte;
  }
  kiln_case_expect_at(test, args->scales + index, most / 127, 0);
  kiln_case_expect_at(test, args->sums + index, sum, 0);
}

void kiln_prepare_i4_quantise_blocks(kiln_case* test) {
  const size_t rows = test->shape[0], length = test->shape[1], block = pick_block(test);
  const size_t blocks = divide_up(length, block), stride = length + kiln_case_pick(test, 4);
  const size_t count = (rows - 1) * stride + length;
  float* input = kiln_case_floats(test, count);
  kiln_i4_quantise_blocks_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  *args = (kiln_i4_quantise_blocks_kernel_args){rows, length, block, input, stride};
  args->bytes = kiln_case_output_of(test, KILN_I8, rows * blocks * block);
  args->scales = kiln_case_output(test, rows * blocks);
  args->sums = kiln_case_output_of(test, KILN_I32, rows * blocks);
  test->bytes = 5.0 * (double)count;
  if (test->timing) return;

  const float first_row_factors[] = {1, 0, 0x1p-102f, 1e30f};
  const float factor = first_row_factors[kiln_case_pick(test, 4)];
  for (size_t i = 0; i < length; i++) input[i] = (input[i] + copysignf(1, input[i])) * factor;
  kiln_case_spoil(test, input, count);
  for (size_t index = 0; index < rows * blocks; index++) {
    const size_t first = index % blocks * block;
    expect_block(test, args, index, input + index / blocks * stride + first,
                 length - first < block ? length - first : block);
  }
}
