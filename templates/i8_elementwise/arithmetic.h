// The answer is defined by dequantising, operating, and dividing by the output's scale, which is
// slow. So each block is first estimated twice, a little too low and a little too high, with the
// scales folded together. Nearly always both round to the same bytes, which are then the answer.
#ifndef KILN_I8_ELEMENTWISE_ARITHMETIC_H
#define KILN_I8_ELEMENTWISE_ARITHMETIC_H

#include "blocks.h"

// Bytes are flipped to unsigned as they are loaded, and zero points with them.
typedef struct {
  vi8 flips[2];
  vi8_range range;
  vf32 zero_points[2], factors[2], offset, gap;  // see fold_sum() and fold_product()
  float scales[2], output_scale;
  bool is_product, can_estimate;
} formula;

// The relative error of one operation on floats.
#define ROUNDING 0x1p-24

// Estimates of a sum: a * factors[0] + b * factors[1] + offset, and `gap` more. The definition
// rounds three times and an estimate six, each time a number no larger than `reach`.
KILN_INLINE bool fold_sum(formula* f, const float zero_points[2]) {
  const float a = f->scales[0] / f->output_scale, b = f->scales[1] / f->output_scale;
  const double reach = 255.0 * (fabsf(a) + fabsf(b)), margin = 10 * ROUNDING * reach;
  if (!(margin < 0.01)) return false;
  f->factors[0] = vf32_splat(a);
  f->factors[1] = vf32_splat(b);
  f->offset =
      vf32_splat((float)(-margin - (double)a * zero_points[0] - (double)b * zero_points[1]));
  f->gap = vf32_splat((float)(2 * margin));
  return true;
}

// Estimates of a product: that of the centred bytes, which is exact, times either factor. The
// definition rounds four times and an estimate twice.
KILN_INLINE bool fold_product(formula* f) {
  const double factor = (double)f->scales[0] * f->scales[1] / f->output_scale;
  if (!(factor < 64)) return false;  // too large for vi32_round
  f->factors[0] = vf32_splat((float)(factor * (1 - 8 * ROUNDING)));
  f->factors[1] = vf32_splat((float)(factor * (1 + 8 * ROUNDING)));
  return true;
}

// With such scales nothing overflows or becomes subnormal, so the errors above hold.
KILN_INLINE bool is_moderate(float scale) {
  return scale == 0 || (fabsf(scale) > 0x1p-40f && fabsf(scale) < 0x1p40f);
}

KILN_NOINLINE void prepare_formula(formula* f, kiln_binary_op op,
                                   const kiln_i8_binary_kernel_args* args) {
  const kiln_quantisation inputs[2] = {args->a_quantisation, args->b_quantisation};
  float zero_points[2];
  for (size_t i = 0; i < 2; i++) {
    const uint8_t flip = kiln_type_flip(inputs[i].type);
    zero_points[i] = (float)(inputs[i].zero_point + flip);
    f->flips[i] = vi8_splat(flip);
    f->zero_points[i] = vf32_splat(zero_points[i]);
    f->scales[i] = i == 1 && op == KILN_SUBTRACT ? -inputs[i].scale : inputs[i].scale;
  }
  f->output_scale = args->output_quantisation.scale;
  f->range = vi8_range_of(args->output_quantisation.zero_point, args->clamp.min, args->clamp.max);
  f->is_product = op == KILN_MULTIPLY;
  f->can_estimate = is_moderate(f->scales[0]) && is_moderate(f->scales[1]) &&
                    is_moderate(f->output_scale) &&
                    (f->is_product ? fold_product(f) : fold_sum(f, zero_points));
}

KILN_NOINLINE vi8 defined_block(const formula* f, vi8 a, vi8 b) {
  vi32 as[4], bs[4], answers[4];
  vi8_widen_u8(vi8_xor(a, f->flips[0]), as);
  vi8_widen_u8(vi8_xor(b, f->flips[1]), bs);
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    const vf32 x =
        vf32_mul(vf32_sub(vi32_to_f32(as[v]), f->zero_points[0]), vf32_splat(f->scales[0]));
    const vf32 y =
        vf32_mul(vf32_sub(vi32_to_f32(bs[v]), f->zero_points[1]), vf32_splat(f->scales[1]));
    const vf32 result = f->is_product ? vf32_mul(x, y) : vf32_add(x, y);
    answers[v] = vi32_round_any(vf32_div(result, vf32_splat(f->output_scale)));
  }
  return vi8_finish(answers, f->range);
}

typedef enum { SUM, PRODUCT, A_ALONE } estimate;  // the last is a sum in which b has a scale of 0

KILN_INLINE vi8 estimated_block(const formula* f, vi8 a, vi8 b, const estimate kind) {
  if (!f->can_estimate) return defined_block(f, a, b);
  vi32 as[4], bs[4], lows[4], highs[4];
  vi8_widen_u8(vi8_xor(a, f->flips[0]), as);
  if (kind != A_ALONE) vi8_widen_u8(vi8_xor(b, f->flips[1]), bs);
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    const vf32 x = vi32_to_f32(as[v]), y = kind != A_ALONE ? vi32_to_f32(bs[v]) : vf32_zero();
    if (kind == PRODUCT) {
      const vf32 product = vf32_mul(vf32_sub(x, f->zero_points[0]), vf32_sub(y, f->zero_points[1]));
      lows[v] = vi32_round(vf32_mul(product, f->factors[0]));
      highs[v] = vi32_round(vf32_mul(product, f->factors[1]));
    } else {
      const vf32 rest = kind == SUM ? vf32_fma(y, f->factors[1], f->offset) : f->offset;
      const vf32 low = vf32_fma(x, f->factors[0], rest);
      lows[v] = vi32_round(low);
      highs[v] = vi32_round(vf32_add(low, f->gap));
    }
  }
  const vi8 low = vi8_narrow_offset(lows, f->range.zero_point);
  const vi8 high = vi8_narrow_offset(highs, f->range.zero_point);
  return KILN_LIKELY(vi8_same(low, high)) ? vi8_confine(low, f->range) : defined_block(f, a, b);
}

KILN_INLINE vi8 sum_block(const void* f, vi8 a, vi8 b) { return estimated_block(f, a, b, SUM); }
KILN_INLINE vi8 product_block(const void* f, vi8 a, vi8 b) {
  return estimated_block(f, a, b, PRODUCT);
}
KILN_INLINE vi8 requantised_block(const void* f, vi8 a, vi8 b) {
  return estimated_block(f, a, b, A_ALONE);
}

KILN_INLINE matrices matrices_of(const kiln_i8_binary_kernel_args* args, bool b_is_per_row) {
  return (matrices){args->rows,     args->length,        args->a,
                    args->b,        args->output,        args->a_stride,
                    args->b_stride, args->output_stride, b_is_per_row};
}

KILN_NOINLINE void combine(const kiln_i8_binary_kernel_args* args, kiln_binary_op op,
                           bool b_is_per_row) {
  formula f;
  prepare_formula(&f, op, args);
  if (op == KILN_MULTIPLY) {
    map_blocks(matrices_of(args, b_is_per_row), product_block, &f);
  } else {
    map_blocks(matrices_of(args, b_is_per_row), sum_block, &f);
  }
}

#endif  // KILN_I8_ELEMENTWISE_ARITHMETIC_H
