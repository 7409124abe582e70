#include "operators/conv/i8/weights.h"

#include <string.h>

// It is inlined for each type.
static inline void gather_run(const void* values, bool is_signed, size_t stride, size_t count,
                              int32_t zero_point, int16_t* to) {
  for (size_t i = 0; i < count; i++) {
    const int32_t value =
        is_signed ? ((const int8_t*)values)[i * stride] : ((const uint8_t*)values)[i * stride];
    to[i] = (int16_t)(value - zero_point);
  }
}

void kiln_i8_gather_weights(const conv_layer* conv, conv_weights weights, size_t channel,
                            int16_t* line) {
  const i8_arithmetic* arithmetic = i8_arithmetic_of(conv);
  const int32_t zero_point = arithmetic->weight_zero_points[channel];
  const char* values = (const char*)weights.values +
                       channel / conv->group_outputs * weights.group_stride +
                       channel % conv->group_outputs * weights.n_stride;
  const size_t k = conv->group_inputs;
  for (size_t tap = 0; tap < conv->taps; tap++) {
    const char* run = values + tap * weights.tap_stride;
    if (arithmetic->weight_type == KILN_I8) {
      gather_run(run, true, weights.k_stride, k, zero_point, line + tap * k);
    } else {
      gather_run(run, false, weights.k_stride, k, zero_point, line + tap * k);
    }
  }
}

bool kiln_i8_weights_are_small(const void* weights, kiln_type type, size_t count) {
  enum { SMALL_WEIGHT = 64 };
  const int lowest = (type == KILN_U8 ? 128 : 0) - SMALL_WEIGHT;
  for (size_t i = 0; i < count; i++) {
    if ((uint8_t)(((const uint8_t*)weights)[i] - lowest) > 2 * SMALL_WEIGHT) return false;
  }
  return true;
}

static bool is_vector(const kiln_i8_gemm_kernel* kernel) {
  return kernel != NULL && strcmp(kernel->info.isa, "scalar") != 0;
}

const kiln_i8_gemm_kernel* kiln_i8_select_gemm(const kiln_table* table, kiln_type input,
                                               bool weights_fit_i8, bool weights_are_small,
                                               size_t m, size_t n, size_t k) {
  const kiln_i8_gemm_kernel* kernel = NULL;
  if (weights_fit_i8) {
    kernel = kiln_select_i8_gemm(table, KILN_U8, false, m, n, k);
    // AMX's signed kernel has only the scalar one to beat, so VNNI's win decides for both types.
    const bool is_vnni = kernel != NULL && strcmp(kernel->info.isa, "avx512vnni") == 0;
    if (!is_vector(kernel) || (input == KILN_I8 && !is_vnni)) {
      const kiln_i8_gemm_kernel* of_signed = kiln_select_i8_gemm(table, KILN_I8, false, m, n, k);
      if (is_vector(of_signed)) kernel = of_signed;
    }
  }
  if (!is_vector(kernel) && weights_are_small) {
    kernel = kiln_select_i8_gemm(table, KILN_U8, true, m, n, k);
  }
  return is_vector(kernel) ? kernel : kiln_select_i8_gemm(table, KILN_I16, false, m, n, k);
}

kiln_type kiln_i8_gemm_row_type(const kiln_kernel* kernel) {
  return strncmp(kernel->operation, "u8_", 3) == 0 ? KILN_U8 : kiln_kernel_weight_type(kernel);
}

i8_weight_totals kiln_i8_total_weights(const int16_t* line, size_t count) {
  int64_t all = 0;
  int64_t positive = 0;
  for (size_t i = 0; i < count; i++) {
    all += line[i];
    positive += line[i] > 0 ? line[i] : 0;
  }
  return (i8_weight_totals){positive, all - positive};
}

void kiln_i8_pack_column(const kiln_kernel* kernel, const int16_t* line, size_t count, void* panel,
                         size_t column) {
  if (kiln_kernel_k_group(kernel) == 1) {  // only int16 is taken singly
    for (size_t i = 0; i < count; i++)
      ((int16_t*)panel)[i * kernel->tile_columns + column] = line[i];
    return;
  }
  enum { WORD_BYTES = 4 };  // any other k-group is one word or several
  const bool is_wide = kiln_kernel_weight_type(kernel) == KILN_I16;
  const size_t in_word = is_wide ? 2 : 4, words = kiln_kernel_k_group(kernel) / in_word;
  const size_t step = kernel->tile_columns * words * WORD_BYTES;
  for (size_t w = 0; w < words; w++) {
    char* word = (char*)panel + (column * words + w) * WORD_BYTES;
    for (size_t i = w * in_word, at = 0; i < count; i += words * in_word, at += step) {
      const int16_t* from = line + i;
      if (is_wide) {
        memcpy(word + at, from, WORD_BYTES);
        continue;
      }
      const int8_t bytes[] = {(int8_t)from[0], (int8_t)from[1], (int8_t)from[2], (int8_t)from[3]};
      memcpy(word + at, bytes, WORD_BYTES);
    }
  }
}
