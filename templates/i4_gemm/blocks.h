// Quantises as many blocks at a time as a vector has lanes, from any rows, so that one
// transposition finds all their maxima and another all their sums.
#ifndef KILN_I4_GEMM_BLOCKS_H
#define KILN_I4_GEMM_BLOCKS_H

#include <kiln/simd/folds.h>
#include <kiln/simd/i8.h>

typedef struct {
  const float* first;
  size_t count;
} float_block;

// Zeros follow the block's floats.
KILN_INLINE vf32 load_padded(float_block from, size_t i) {
  if (KILN_LIKELY(i + VF32_LANES <= from.count)) return vf32_load(from.first + i);
  if (VF32_LANES == 1 || i >= from.count) return vf32_zero();
  return vf32_load_tail(from.first + i, vtail_first(from.count - i));
}

KILN_INLINE vf32 largest_magnitudes(float_block from) {
  vf32 most = vf32_abs(load_padded(from, 0));
  for (size_t i = VF32_LANES; i < from.count; i += VF32_LANES) {
    most = vf32_max(most, vf32_abs(load_padded(from, i)));
  }
  return most;
}

// Returns what its lanes add up to.
KILN_INLINE vf32 quantise_block(float_block from, float factor, int8_t* bytes, size_t block) {
  vi32 sums = vi32_splat(0);
  if (!KILN_LIKELY(factor > 0)) from.count = 0;  // its floats may not be finite
  for (size_t i = 0; i < block; i += VF32_LANES) {
    const vi32 whole = vi32_round(vf32_mul(load_padded(from, i), vf32_splat(factor)));
    vi8_store_quarter(bytes + i, vi8_narrow_i8((vi32[]){whole, whole, whole, whole}), 0);
    sums = vi32_add(sums, whole);
  }
  return vi32_to_f32(sums);
}

KILN_INLINE void quantise_blocks(const kiln_i4_quantise_blocks_kernel_args args) {
  const size_t all = args.rows * ((args.length + args.block - 1) / args.block);
  size_t row = 0, column = 0;
  for (size_t first = 0; first < all; first += VF32_LANES) {
    const size_t count = kiln_smaller(all - first, VF32_LANES);
    float_block blocks[VF32_LANES];
    vf32 lanes[VF32_LANES];
    for (size_t j = count; j < VF32_LANES; j++) lanes[j] = vf32_zero();
    for (size_t j = 0; j < count; j++) {
      blocks[j] = (float_block){args.input + row * args.input_stride + column,
                                kiln_smaller(args.length - column, args.block)};
      lanes[j] = largest_magnitudes(blocks[j]);
      column += args.block;
      if (column >= args.length) column = 0, row++;
    }
    const vf32 largest = vf32_combine_each(lanes, true), limit = vf32_splat(INT8_MAX);
    const vf32 most = vf32_add(largest, vf32_sub(largest, largest));  // infinity becomes NaN
    vf32_store_tail(args.scales + first, vf32_div(most, limit), vtail_first(count));

    const vf32 least = vf32_splat(0x1p-100f);
    const vf32 factor = vf32_select(vf32_less(most, least), vf32_zero(),
                                    vf32_div(limit, vf32_at_least(most, least)));
    float factors[VF32_LANES];
    vf32_store(factors, vf32_keep(factor, vf32_equal(most, most)));
    for (size_t j = 0; j < count; j++) {
      lanes[j] =
          quantise_block(blocks[j], factors[j], args.bytes + (first + j) * args.block, args.block);
    }
    int32_t sums[VF32_LANES];
    vi32_store(sums, vi32_round(vf32_combine_each(lanes, false)));
    vi8_store_part(args.sums + first, vi8_load(sums), count * sizeof *sums);
  }
}

#endif  // KILN_I4_GEMM_BLOCKS_H
