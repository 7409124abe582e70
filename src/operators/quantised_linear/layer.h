// What the operator shares with its two methods, for bytes and for nibbles.
//
// The driver hands each thread bands of rows. A method quantises a band into that thread's scratch
// memory once, and multiplies it by any number of blocks of columns.
#ifndef KILN_OPERATORS_QUANTISED_LINEAR_LAYER_H
#define KILN_OPERATORS_QUANTISED_LINEAR_LAYER_H

#include <kiln/quantised_linear.h>

#include "operators/conv/shared.h"
#include "operators/epilogue.h"
#include "operators/gemm/driver.h"
#include "support/checks.h"

enum {
  TYPICAL_ROWS = 64,  // for choosing kernels, which serve any number
  COLUMN_SLACK = 64,  // what one kernel may read past the last panel of another
};

typedef struct quantised_method quantised_method;

// All that layers with the same weights have in common.
typedef struct {
  const quantised_method* method;
  size_t k, n, block;
  kiln_weight_format format;
  kiln_input_scaling scaling;
  bool has_zero_points;
  const kiln_kernel* gemm;
  union {
    struct {
      kiln_type type;               // of the rows that `gemm` takes
      const kiln_kernel* few_rows;  // reads the same packing; it differs if `gemm` is AMX's
      const kiln_i8_find_range_kernel* find_range;
      const kiln_i8_quantise_kernel* quantise;
      const kiln_i8_stage_kernel* widen;
      const kiln_i8_dequantise_sums_kernel* dequantise;
    } bytes;
    const kiln_i4_quantise_blocks_kernel* quantise_blocks;
  };
  conv_shared* packed;
} quantised_weights;

struct kiln_f32_quantised_linear {
  quantised_weights weights;
  kiln_epilogue epilogue;
  size_t cache_bytes;
  _Alignas(KILN_CACHE_LINE) float bias[];  // in whole panels, and the slack
};

// One run, with strides that are never 0.
typedef struct {
  const kiln_f32_quantised_linear* layer;
  const float* input;
  size_t input_stride;
  kiln_block output;
  kiln_clamp range;  // of the whole input, for KILN_INPUT_PER_TENSOR
  size_t band_rows;  // the most
} quantised_run;

struct quantised_method {
  size_t weight_bits;
  // Checks the fields that depend on the format, chooses the kernels, and packs.
  kiln_status (*pack)(const kiln_table* table, const kiln_f32_quantised_linear_desc* desc,
                      quantised_weights* into);
  size_t (*scratch_bytes)(const quantised_weights* weights, size_t band_rows);
  // Optional: what needs all of the input, ahead of the blocks.
  void (*begin)(quantised_run* run, const kiln_threads* threads);
  // Makes `part`, which is that block of the output, but for what the epilogue leaves to its pass.
  void (*multiply)(const quantised_run* run, const kiln_gemm_block* block, const kiln_block* part,
                   char* scratch);
};

extern const quantised_method kiln_byte_weights, kiln_nibble_weights;

// The output channels, rounded up to whole panels.
static inline size_t padded_columns(const quantised_weights* weights) {
  return kiln_round_up(weights->n, weights->gemm->tile_columns);
}

// The array is there, and each is finite.
static inline kiln_status check_scales(const float* scales, size_t count) {
  KILN_TRY(kiln_check_buffer(kiln_floats("scales", scales, count)));
  for (size_t i = 0; i < count; i++) {
    if (__builtin_isfinite(scales[i])) continue;
    return KILN_INVALID("scales[%zu] is %g; it must be finite", i, (double)scales[i]);
  }
  return KILN_OK;
}

#endif  // KILN_OPERATORS_QUANTISED_LINEAR_LAYER_H
