// Weights of four bits, on i4_gemm, whose manifest gives the packed layout.
#include <string.h>

#include "operators/quantised_linear/layer.h"

enum { LEAST_BLOCK = 16, MOST_BLOCK = 256, LANE_STEPS = 8, LANE_BYTES = 4 };

static size_t blocks_of(const quantised_weights* weights) {
  return kiln_divide_up(weights->k, weights->block);
}

// Rounded up, so that no vector of a later record straddles two cache lines.
static size_t record_bytes(const quantised_weights* weights) {
  const size_t panel = weights->gemm->tile_columns;
  const size_t column_bytes = weights->block / 2 + sizeof(float) + weights->has_zero_points;
  return kiln_round_up(panel * column_bytes, kiln_min(2 * panel, KILN_CACHE_LINE));
}

// ---- Packing

static kiln_status check(const kiln_f32_quantised_linear_desc* desc) {
  const size_t block = desc->block_size;
  if (block < LEAST_BLOCK || block > MOST_BLOCK || (block & (block - 1)) != 0) {
    return KILN_INVALID("block_size is %zu; it must be 16, 32, 64, 128 or 256", block);
  }
  if (desc->input_scaling != KILN_INPUT_FLOAT && desc->input_scaling != KILN_INPUT_PER_BLOCK) {
    return KILN_INVALID(
        "input_scaling is %d; for KILN_WEIGHTS_U4 it must be KILN_INPUT_FLOAT or "
        "KILN_INPUT_PER_BLOCK",
        (int)desc->input_scaling);
  }
  if (desc->inputs_first) return KILN_INVALID("inputs_first is set; it is only for bytes");
  const size_t blocks =
      kiln_times(desc->output_channels, kiln_divide_up(desc->input_channels, block));
  KILN_TRY(
      kiln_check_buffer((kiln_buffer){"weights", desc->weights, kiln_times(blocks, block / 2)}));
  return check_scales(desc->scales, blocks);
}

// From the order 01 23 45 67 to 04 15 26 37.
static void pack_lane(const uint8_t* from, uint8_t* to) {
  const unsigned first = from[0], second = from[1], third = from[2], fourth = from[3];
  to[0] = (uint8_t)((first & 0x0F) | third << 4);
  to[1] = (uint8_t)(first >> 4 | (third & 0xF0));
  to[2] = (uint8_t)((second & 0x0F) | fourth << 4);
  to[3] = (uint8_t)(second >> 4 | (fourth & 0xF0));
}

static void pack_column(const kiln_f32_quantised_linear_desc* desc, const quantised_weights* into,
                        size_t column) {
  const size_t panel = into->gemm->tile_columns, lane = column % panel;
  const size_t blocks = blocks_of(into), step = record_bytes(into);
  const uint8_t* from = (const uint8_t*)desc->weights + column * blocks * (into->block / 2);
  uint8_t* record = (uint8_t*)into->packed->values + column / panel * blocks * step;
  for (size_t block = 0; block < blocks; block++, record += step) {
    for (size_t i = 0; i < into->block / LANE_STEPS; i++, from += LANE_BYTES) {
      pack_lane(from, record + (i * panel + lane) * LANE_BYTES);
    }
    float* scales = (float*)(record + into->block / 2 * panel);
    scales[lane] = desc->scales[column * blocks + block];
    if (!into->has_zero_points) continue;
    const uint8_t* pairs = (const uint8_t*)desc->zero_points + column * kiln_divide_up(blocks, 2);
    ((uint8_t*)(scales + panel))[lane] = pairs[block / 2] >> (block % 2 * 4) & 0x0F;
  }
}

static kiln_status pack(const kiln_table* table, const kiln_f32_quantised_linear_desc* desc,
                        quantised_weights* into) {
  KILN_TRY(check(desc));
  const kiln_type type = into->scaling == KILN_INPUT_FLOAT ? KILN_F32 : KILN_I8;
  const kiln_i4_gemm_kernel* gemm =
      kiln_select_i4_gemm(table, type, TYPICAL_ROWS, into->n, into->k);
  into->quantise_blocks = kiln_select_i4_quantise_blocks(table, TYPICAL_ROWS, into->k);
  if (gemm == NULL || into->quantise_blocks == NULL) return KILN_UNSUPPORTED;
  into->gemm = &gemm->info;
  into->has_zero_points = desc->zero_points != NULL;

  const size_t panels = kiln_divide_up(into->n, gemm->info.tile_columns);
  const size_t panel_bytes = blocks_of(into) * record_bytes(into);
  into->packed = kiln_conv_allocate_shared(kiln_times(panels, panel_bytes));
  if (into->packed == NULL) return KILN_OUT_OF_MEMORY;
  memset(into->packed->values + (panels - 1) * panel_bytes, 0, panel_bytes);  // spare columns
  for (size_t column = 0; column < into->n; column++) pack_column(desc, into, column);
  return KILN_OK;
}

// ---- Runs. Scratch memory holds a band's bytes, then its scales, then its sums.

static size_t scratch_bytes(const quantised_weights* weights, size_t band_rows) {
  if (weights->scaling == KILN_INPUT_FLOAT) return 0;
  return kiln_times3(band_rows, blocks_of(weights),
                     weights->block + sizeof(float) + sizeof(int32_t));
}

static void multiply(const quantised_run* run, const kiln_gemm_block* block, const kiln_block* part,
                     char* scratch) {
  const kiln_f32_quantised_linear* layer = run->layer;
  const quantised_weights* weights = &layer->weights;
  const size_t blocks = blocks_of(weights), step = record_bytes(weights);
  const size_t panel = block->columns.first / weights->gemm->tile_columns;
  kiln_i4_gemm_kernel_args args = {.m = part->rows,
                                   .n = part->length,
                                   .k = weights->k,
                                   .block = weights->block,
                                   .a = run->input + block->rows.first * run->input_stride,
                                   .a_stride = run->input_stride,
                                   .packed = weights->packed->values + panel * blocks * step,
                                   .record_bytes = step,
                                   .has_zero_points = weights->has_zero_points,
                                   .bias = layer->bias + block->columns.first,
                                   .residual = kiln_epilogue_residual(&layer->epilogue, part),
                                   .output = part->output,
                                   .output_stride = part->output_stride,
                                   .clamp = kiln_epilogue_clamp(&layer->epilogue, part)};
  if (weights->scaling == KILN_INPUT_PER_BLOCK) {
    float* scales = (float*)(scratch + args.m * blocks * args.block);
    int32_t* sums = (int32_t*)(scales + args.m * blocks);
    if (block->starts_band) {
      weights->quantise_blocks->run(&(kiln_i4_quantise_blocks_kernel_args){
          args.m, args.k, args.block, args.a, args.a_stride, (int8_t*)scratch, scales, sums});
    }
    args.a = scratch, args.a_stride = blocks * args.block;
    args.a_scales = scales, args.a_sums = sums;
  }
  ((const kiln_i4_gemm_kernel*)weights->gemm)->run(&args);
}

const quantised_method kiln_nibble_weights = {4, pack, scratch_bytes, NULL, multiply};
