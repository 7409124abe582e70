// Weights of eight bits, on i8_gemm. That multiplies the bytes as they are, and the zero points
// come off its sums afterwards:
//
//   sum of (a - a0)(w - w0)  =  sum of a w  -  a0 * sum of (w - w0)  -  w0 * sum of a
//
// uint8 weights and their zero points are first lowered by 128, which leaves w - w0 as it is.
#include <math.h>
#include <string.h>

#include "operators/conv/i8/weights.h"
#include "operators/quantised_linear/layer.h"
#include "support/memory.h"

enum {
  SUMS_AT_ONCE = 1 << 12,  // they wait in the first-level cache
  RANGE_GRAIN = 1 << 15,   // floats that are worth a thread
  MOST_RANGE_JOBS = 64,
  FEW_ROWS = 15,  // which leave part of an AMX tile empty
};

// The packed weights start with these, which have an element for each column.
enum { SCALES, SUMS, ZERO_POINTS, NO_BIAS, COLUMN_ARRAYS };

static size_t array_length(const quantised_weights* weights) {
  return kiln_round_up(padded_columns(weights) + COLUMN_SLACK, KILN_LINE_FLOATS);
}

static void* column_array(const quantised_weights* weights, size_t index) {
  return (int32_t*)weights->packed->values + index * array_length(weights);
}

static size_t depth_of(const quantised_weights* weights) {
  return kiln_round_up(weights->k, kiln_kernel_k_group(weights->gemm));
}

// Of a row of the input, or of a column of the weights, as the kernel takes it.
static size_t line_bytes(const quantised_weights* weights) {
  return depth_of(weights) * kiln_type_bytes(weights->bytes.type);
}

static char* panel_at(const quantised_weights* weights, size_t column) {
  return (char*)column_array(weights, COLUMN_ARRAYS) + column * line_bytes(weights);
}

// ---- Packing

static kiln_status check(const kiln_f32_quantised_linear_desc* desc) {
  if (desc->block_size != 0) {
    return KILN_INVALID("block_size is %zu; for bytes it must be 0", desc->block_size);
  }
  if (desc->input_scaling != KILN_INPUT_PER_ROW && desc->input_scaling != KILN_INPUT_PER_TENSOR) {
    return KILN_INVALID(
        "input_scaling is %d; for bytes it must be KILN_INPUT_PER_ROW or KILN_INPUT_PER_TENSOR",
        (int)desc->input_scaling);
  }
  const size_t count = kiln_times(desc->input_channels, desc->output_channels);
  KILN_TRY(kiln_check_buffer((kiln_buffer){"weights", desc->weights, count}));
  return check_scales(desc->scales, desc->scale_per_channel ? desc->output_channels : 1);
}

static bool reads_same_packing(const kiln_kernel* kernel, const kiln_kernel* other) {
  return strcmp(kernel->operation, other->operation) == 0 &&
         kernel->tile_columns == other->tile_columns &&
         kiln_kernel_k_group(kernel) == kiln_kernel_k_group(other);
}

static kiln_status select_kernels(const kiln_table* table, const void* values,
                                  quantised_weights* into) {
  const size_t m = TYPICAL_ROWS, n = into->n, k = into->k;
  const kiln_type stored = into->format == KILN_WEIGHTS_I8 ? KILN_I8 : KILN_U8;
  const bool small = kiln_i8_weights_are_small(values, stored, n * k);
  const kiln_i8_gemm_kernel* gemm = kiln_i8_select_gemm(table, KILN_U8, true, small, m, n, k);
  const kiln_i8_gemm_kernel* few = kiln_i8_select_gemm(table, KILN_U8, true, small, FEW_ROWS, n, k);
  if (gemm == NULL || few == NULL) return KILN_UNSUPPORTED;
  into->gemm = &gemm->info;
  into->bytes.few_rows = reads_same_packing(&few->info, into->gemm) ? &few->info : into->gemm;
  into->bytes.type = kiln_i8_gemm_row_type(into->gemm);
  const kiln_type quantised = into->bytes.type == KILN_I8 ? KILN_I8 : KILN_U8;
  into->bytes.find_range = kiln_select_i8_find_range(table, m, k);
  into->bytes.quantise = kiln_select_i8_quantise(table, quantised, KILN_NCHW, 1, k);
  into->bytes.widen = kiln_select_i8_stage(table, sizeof(int16_t), 1, k);
  into->bytes.dequantise = kiln_select_i8_dequantise_sums(table, m, n);
  const bool has_all = into->bytes.find_range != NULL && into->bytes.quantise != NULL &&
                       into->bytes.widen != NULL && into->bytes.dequantise != NULL;
  return has_all ? KILN_OK : KILN_UNSUPPORTED;
}

static int16_t as_signed(uint8_t byte, kiln_weight_format format) {
  return (int16_t)((format == KILN_WEIGHTS_I8 ? byte ^ 0x80 : byte) - 128);
}

// `line` is as long as the depth, and has zeros after k.
static kiln_status pack_column(const kiln_f32_quantised_linear_desc* desc, quantised_weights* into,
                               size_t column, int16_t* line) {
  const uint8_t* zero_points = desc->zero_points;
  const int16_t zero =
      as_signed(zero_points != NULL ? zero_points[desc->zero_point_per_channel ? column : 0] : 0,
                desc->format);
  const size_t step = desc->inputs_first ? into->n : 1;
  const uint8_t* from = (const uint8_t*)desc->weights + column * (desc->inputs_first ? 1 : into->k);
  for (size_t i = 0; i < into->k; i++) line[i] = as_signed(from[i * step], desc->format);
  const size_t lane = column % into->gemm->tile_columns;
  kiln_i8_pack_column(into->gemm, line, depth_of(into), panel_at(into, column - lane), lane);

  for (size_t i = 0; i < into->k; i++) line[i] = (int16_t)(line[i] - zero);
  const i8_weight_totals totals = kiln_i8_total_weights(line, into->k);
  const int64_t most =
      UINT8_MAX * (totals.positive > -totals.negative ? totals.positive : -totals.negative);
  if (most > INT32_MAX) {
    return KILN_INVALID(
        "weights of output channel %zu could sum to %lld; every sum must fit in int32", column,
        (long long)most);
  }
  ((float*)column_array(into, SCALES))[column] = desc->scales[desc->scale_per_channel ? column : 0];
  ((int32_t*)column_array(into, SUMS))[column] = (int32_t)(totals.positive + totals.negative);
  ((int32_t*)column_array(into, ZERO_POINTS))[column] = zero;
  into->has_zero_points |= zero != 0;
  return KILN_OK;
}

static kiln_status pack(const kiln_table* table, const kiln_f32_quantised_linear_desc* desc,
                        quantised_weights* into) {
  KILN_TRY(check(desc));
  KILN_TRY(select_kernels(table, desc->weights, into));
  const size_t bytes = kiln_plus(COLUMN_ARRAYS * array_length(into) * sizeof(int32_t),
                                 kiln_times(padded_columns(into), line_bytes(into)));
  into->packed = kiln_conv_allocate_shared(bytes);
  if (into->packed == NULL) return KILN_OUT_OF_MEMORY;
  memset(into->packed->values, 0, bytes);
  int16_t* line = kiln_allocate_zeroed(depth_of(into) * sizeof *line, "a column of weights");
  kiln_status status = line != NULL ? KILN_OK : KILN_OUT_OF_MEMORY;
  for (size_t column = 0; column < into->n && status == KILN_OK; column++) {
    status = pack_column(desc, into, column, line);
  }
  kiln_free(line);
  return status;
}

// ---- The input's range

static void widen_range(const quantised_run* run, kiln_range rows, kiln_clamp* range) {
  const quantised_weights* weights = &run->layer->weights;
  weights->bytes.find_range->run(&(kiln_i8_find_range_kernel_args){
      rows.count, weights->k, run->input + rows.first * run->input_stride, run->input_stride,
      range});
}

typedef struct {
  const quantised_run* run;
  size_t jobs;
  kiln_clamp* ranges;  // of each job
} range_search;

static void search_share(const void* context, size_t slot, size_t index) {
  (void)slot;
  const range_search* search = context;
  search->ranges[index] = (kiln_clamp){0, 0};
  widen_range(search->run, kiln_share(search->run->output.rows, 1, search->jobs, index),
              &search->ranges[index]);
}

static void begin(quantised_run* run, const kiln_threads* threads) {
  const quantised_weights* weights = &run->layer->weights;
  if (weights->scaling != KILN_INPUT_PER_TENSOR) return;
  const size_t rows = run->output.rows, worthwhile = kiln_divide_up(rows * weights->k, RANGE_GRAIN);
  const size_t jobs =
      kiln_min(kiln_min(kiln_thread_count(threads), MOST_RANGE_JOBS), kiln_min(rows, worthwhile));
  kiln_clamp ranges[MOST_RANGE_JOBS];
  kiln_parallel_jobs(threads, jobs, search_share, &(range_search){run, jobs, ranges});
  for (size_t i = 0; i < jobs && !isnan(run->range.min); i++) {
    if (!(ranges[i].min >= run->range.min)) run->range.min = ranges[i].min;
    if (!(ranges[i].max <= run->range.max)) run->range.max = ranges[i].max;
  }
}

// DynamicQuantizeLinear's. The scale is NaN if the range is not finite.
static kiln_quantisation quantisation_of(kiln_clamp range) {
  const float scale = (range.max - range.min) / UINT8_MAX;
  if (!isfinite(scale)) return (kiln_quantisation){KILN_U8, NAN, 0};
  if (scale == 0) return (kiln_quantisation){KILN_U8, 1, 0};
  const float zero_point = -range.min / scale;
  return (kiln_quantisation){KILN_U8, scale,
                             zero_point < UINT8_MAX ? (int32_t)rintf(zero_point) : UINT8_MAX};
}

// ---- Bands

// A thread's scratch memory, in this order.
typedef struct {
  int32_t* sums;
  char* rows;
  float* scales;
  int32_t *zero_points, *row_sums;
  uint8_t* narrow_row;  // on its way to int16
} band;

// Whole panels, for which a band has about SUMS_AT_ONCE sums.
static size_t columns_at_once(const quantised_weights* weights, size_t band_rows) {
  const size_t columns = kiln_min(kiln_divide_up(SUMS_AT_ONCE, band_rows), weights->n);
  return kiln_round_up(columns, weights->gemm->tile_columns);
}

static size_t sums_bytes(const quantised_weights* weights, size_t band_rows) {
  const size_t sums = band_rows * columns_at_once(weights, band_rows) + COLUMN_SLACK;
  return kiln_round_up(sums * sizeof(int32_t), KILN_CACHE_LINE);
}

static size_t scratch_bytes(const quantised_weights* weights, size_t band_rows) {
  const size_t rows = kiln_times(band_rows, line_bytes(weights) + 3 * sizeof(int32_t));
  return kiln_plus(sums_bytes(weights, band_rows) + weights->k, rows);
}

static band band_in(char* scratch, const quantised_weights* weights, size_t band_rows) {
  band parts = {(int32_t*)scratch, scratch + sums_bytes(weights, band_rows)};
  parts.scales = (float*)(parts.rows + band_rows * line_bytes(weights));
  parts.zero_points = (int32_t*)(parts.scales + band_rows);
  parts.row_sums = parts.zero_points + band_rows;
  parts.narrow_row = (uint8_t*)(parts.row_sums + band_rows);
  return parts;
}

// It wraps round, as the sums that it corrects do.
static int32_t sum_of(const uint8_t* bytes, size_t count, kiln_type type) {
  const uint8_t flip = type == KILN_I8 ? 0x80 : 0;
  uint32_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += (uint8_t)(bytes[i] ^ flip);
  return (int32_t)(sum - flip * (uint32_t)count);
}

static void quantise_band(const quantised_run* run, kiln_range rows, const band* into) {
  const quantised_weights* weights = &run->layer->weights;
  const kiln_type type = weights->bytes.type;
  const size_t k = weights->k, step = line_bytes(weights), used = k * kiln_type_bytes(type);
  kiln_quantisation chosen = quantisation_of(run->range);
  for (size_t i = 0; i < rows.count; i++) {
    if (weights->scaling == KILN_INPUT_PER_ROW) {
      kiln_clamp range = {0, 0};
      widen_range(run, (kiln_range){rows.first + i, 1}, &range);
      chosen = quantisation_of(range);
    }
    into->scales[i] = chosen.scale;
    into->zero_points[i] = chosen.zero_point - (type == KILN_I8 ? 128 : 0);
    char* row = into->rows + i * step;
    uint8_t* bytes = type == KILN_I16 ? into->narrow_row : (uint8_t*)row;
    weights->bytes.quantise->run(
        &(kiln_i8_quantise_kernel_args){1, k, run->input + (rows.first + i) * run->input_stride,
                                        &into->scales[i], &into->zero_points[i], bytes});
    if (weights->has_zero_points) into->row_sums[i] = sum_of(bytes, k, type);
    if (type == KILN_I16) {
      weights->bytes.widen->run(&(kiln_i8_stage_kernel_args){1, k, bytes, KILN_U8, 0, row});
    }
    if (used != step) memset(row + used, 0, step - used);
  }
}

static void multiply(const quantised_run* run, const kiln_gemm_block* block, const kiln_block* part,
                     char* scratch) {
  const kiln_f32_quantised_linear* layer = run->layer;
  const quantised_weights* weights = &layer->weights;
  const band rows = band_in(scratch, weights, run->band_rows);
  if (block->starts_band) quantise_band(run, block->rows, &rows);

  const float* residual = kiln_epilogue_residual(&layer->epilogue, part);
  const size_t width = columns_at_once(weights, run->band_rows), depth = depth_of(weights);
  const kiln_kernel* gemm = part->rows <= FEW_ROWS ? weights->bytes.few_rows : weights->gemm;
  for (size_t done = 0; done < part->length; done += width) {
    const size_t column = block->columns.first + done, count = kiln_min(part->length - done, width);
    ((const kiln_i8_gemm_kernel*)gemm)
        ->run(&(kiln_i8_gemm_kernel_args){.m = part->rows,
                                          .n = count,
                                          .k = depth,
                                          .pieces = 1,
                                          .a = rows.rows,
                                          .a_stride = depth,
                                          .piece_starts = &(size_t){0},
                                          .packed = panel_at(weights, column),
                                          .bias = column_array(weights, NO_BIAS),
                                          .output = rows.sums,
                                          .output_stride = width});
    const int32_t* zero_points = (const int32_t*)column_array(weights, ZERO_POINTS) + column;
    weights->bytes.dequantise->run(&(kiln_i8_dequantise_sums_kernel_args){
        .rows = part->rows,
        .length = count,
        .sums = rows.sums,
        .sums_stride = width,
        .row_scales = rows.scales,
        .column_scales = (const float*)column_array(weights, SCALES) + column,
        .row_zero_points = rows.zero_points,
        .column_sums = (const int32_t*)column_array(weights, SUMS) + column,
        .column_zero_points = weights->has_zero_points ? zero_points : NULL,
        .row_sums = weights->has_zero_points ? rows.row_sums : NULL,
        .bias = layer->bias + column,
        .residual = residual != NULL ? residual + done : NULL,
        .output = part->output + done,
        .output_stride = part->output_stride,
        .clamp = kiln_epilogue_clamp(&layer->epilogue, part)});
  }
}

const quantised_method kiln_byte_weights = {8, pack, scratch_bytes, begin, multiply};
