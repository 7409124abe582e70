// Both poolings go by blocks of `width` channels: a vector, or all of them if they are fewer. A
// pixel's last block may overlap the one before it.
#ifndef KILN_I8_POOL_WINDOWS_H
#define KILN_I8_POOL_WINDOWS_H

#include <kiln/simd/i8.h>

enum { BLOCKS = 4 };  // of maxima, that share one walk over the window

typedef struct {
  size_t pixel, channel;
} block;

// Channels first, and then pixels.
KILN_INLINE block block_after(block b, size_t channels, size_t width) {
  if (b.channel + width == channels) return (block){b.pixel + 1, 0};
  return (block){b.pixel, kiln_smaller(b.channel + width, channels - width)};
}

KILN_INLINE void pool_maxima(const kiln_i8_pool_kernel_args args, const size_t width) {
  const vi8 flip = vi8_splat(kiln_type_flip(args.input_quantisation.type));
  for (block next = {0, 0}; next.pixel < args.pixels;) {
    const uint8_t* inputs[BLOCKS];
    uint8_t* outputs[BLOCKS];
    vi8 maxima[BLOCKS];
    KILN_UNROLLED
    for (size_t b = 0; b < BLOCKS; b++) {
      const size_t pixel = kiln_smaller(next.pixel, args.pixels - 1);  // spare blocks repeat others
      inputs[b] = (const uint8_t*)args.input + pixel * args.input_stride + next.channel;
      outputs[b] = (uint8_t*)args.output + pixel * args.output_stride + next.channel;
      maxima[b] = vi8_splat(0);
      next = block_after(next, args.channels, width);
    }
    for (size_t y = 0; y < args.window_height; y++) {
      for (size_t x = 0, tap = y * args.down; x < args.window_width; x++, tap += args.across) {
        KILN_UNROLLED
        for (size_t b = 0; b < BLOCKS; b++)
          maxima[b] = vi8_max_u8(maxima[b], vi8_xor(vi8_load_part(inputs[b] + tap, width), flip));
      }
    }
    KILN_UNROLLED
    for (size_t b = 0; b < BLOCKS; b++) vi8_store_part(outputs[b], vi8_xor(maxima[b], flip), width);
  }
}

KILN_INLINE void pool_averages(const kiln_i8_pool_kernel_args args, const size_t width) {
  const kiln_quantisation in = args.input_quantisation, out = args.output_quantisation;
  const vi8 flip = vi8_splat(kiln_type_flip(in.type));
  const int32_t taps = (int32_t)(args.window_height * args.window_width);
  const vi32 start = vi32_splat(-taps * (in.zero_point + kiln_type_flip(in.type)));
  const vf32 factor = vf32_splat(in.scale / (out.scale * args.count));
  const vi8_range range = vi8_whole_range(out.type, out.zero_point);
  for (block b = {0, 0}; b.pixel < args.pixels; b = block_after(b, args.channels, width)) {
    const uint8_t* input = (const uint8_t*)args.input + b.pixel * args.input_stride + b.channel;
    vi32 sums[4] = {start, start, start, start};
    for (size_t y = 0; y < args.window_height; y++) {
      for (size_t x = 0, tap = y * args.down; x < args.window_width; x++, tap += args.across) {
        vi32 values[4];
        vi8_widen_u8(vi8_xor(vi8_load_part(input + tap, width), flip), values);
        KILN_UNROLLED
        for (size_t v = 0; v < 4; v++) sums[v] = vi32_add(sums[v], values[v]);
      }
    }
    KILN_UNROLLED
    for (size_t v = 0; v < 4; v++) sums[v] = vi32_round_any(vf32_mul(vi32_to_f32(sums[v]), factor));
    vi8_store_part((uint8_t*)args.output + b.pixel * args.output_stride + b.channel,
                   vi8_finish(sums, range), width);
  }
}

#endif  // KILN_I8_POOL_WINDOWS_H
