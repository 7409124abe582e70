// Each pixel goes by blocks: a vector of channels, or all of them if they are fewer. Its last block
// may overlap the one before it.
#ifndef KILN_I8_RESAMPLE_PIXELS_H
#define KILN_I8_RESAMPLE_PIXELS_H

#include <kiln/simd/i8.h>

typedef struct {
  vi8 flip;
  vi32 zero_point;  // of the flipped input
  vf32 factor;
  vi8_range range;
} rescaling;

KILN_INLINE rescaling rescaling_of(kiln_quantisation in, kiln_quantisation out) {
  const uint8_t flip = kiln_type_flip(in.type);
  return (rescaling){vi8_splat(flip), vi32_splat(in.zero_point + flip),
                     vf32_splat(in.scale / out.scale), vi8_whole_range(out.type, out.zero_point)};
}

// Not fused, so that every ISA rounds alike.
KILN_INLINE vf32 blend(vf32 first, vf32 difference, float weight) {
  return vf32_add(first, vf32_mul(difference, vf32_splat(weight)));
}

// One column of a block, between two rows.
KILN_INLINE void blend_rows(const rescaling* r, const uint8_t* upper, const uint8_t* lower,
                            size_t width, float weight, vf32 blended[4]) {
  vi32 first[4], second[4];
  vi8_widen_u8(vi8_xor(vi8_load_part(upper, width), r->flip), first);
  vi8_widen_u8(vi8_xor(vi8_load_part(lower, width), r->flip), second);
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    blended[v] = blend(vi32_to_f32(vi32_sub(first[v], r->zero_point)),
                       vi32_to_f32(vi32_sub(second[v], first[v])), weight);
  }
}

KILN_INLINE vi8 blend_columns(const rescaling* r, const vf32 left[4], const vf32 right[4],
                              float weight) {
  vi32 levels[4];
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++) {
    const vf32 blended = blend(left[v], vf32_sub(right[v], left[v]), weight);
    levels[v] = vi32_round_any(vf32_mul(blended, r->factor));
  }
  return vi8_finish(levels, r->range);
}

KILN_INLINE void resample(const kiln_i8_resample_kernel_args args, const kiln_resize_mode mode) {
  const rescaling r = rescaling_of(args.input_quantisation, args.output_quantisation);
  const size_t width = kiln_smaller(args.channels, VI8_BYTES), last = args.channels - width;
  for (size_t y = 0; y < args.height; y++) {
    const kiln_sample row = args.rows[y];
    const uint8_t* upper = (const uint8_t*)args.input + row.first * args.input_row_stride;
    for (size_t x = 0; x < args.width; x++) {
      const kiln_sample column = args.columns[x];
      uint8_t* output =
          (uint8_t*)args.output + y * args.output_row_stride + x * args.output_pixel_stride;
      for (size_t next = 0; next < args.channels; next += VI8_BYTES) {
        const size_t c = kiln_smaller(next, last);
        const size_t left = column.first * args.input_pixel_stride + c;
        if (mode == KILN_RESIZE_NEAREST) {
          vi8_store_part(output + c, vi8_load_part(upper + left, width), width);
          continue;
        }
        const uint8_t* lower = (const uint8_t*)args.input + row.second * args.input_row_stride;
        const size_t right = column.second * args.input_pixel_stride + c;
        vf32 lefts[4], rights[4];
        blend_rows(&r, upper + left, lower + left, width, row.weight, lefts);
        blend_rows(&r, upper + right, lower + right, width, row.weight, rights);
        vi8_store_part(output + c, blend_columns(&r, lefts, rights, column.weight), width);
      }
    }
  }
}

#endif  // KILN_I8_RESAMPLE_PIXELS_H
