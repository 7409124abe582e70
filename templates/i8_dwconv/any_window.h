// Any window, in 32-bit integers: four pixels of one vector of channels at a time. It also takes
// layers that have fewer channels than a vector has lanes, through copies that are long enough.
#ifndef KILN_I8_DWCONV_ANY_WINDOW_H
#define KILN_I8_DWCONV_ANY_WINDOW_H

#include "input.h"

typedef struct {
  size_t first, count;  // of the channels
  vi8_bits bias, padding;
  float scale[VF32_LANES];
} channel_vector;

KILN_INLINE vi8_bits load_channels(const void* p, size_t count, bool is_signed) {
  if (KILN_LIKELY(count == VF32_LANES)) return load_bytes(p, is_signed);
  const vi8_bits copy = vi8_bits_of(vi8_load_tail(p, count));
  return load_bytes(copy.bytes, is_signed);
}

// The sums of four pixels from [y][x] on. Those past the end of the row are of no use.
KILN_INLINE void sum_windows(const layer* args, const channel_vector* v, size_t y, size_t x,
                             vi32 totals[4]) {
  const bool is_signed = args->input_type == KILN_I8;
  words sums[4] = {{0}}, weight_sum = {0};
  for (size_t ky = 0; ky < args->kernel_height; ky++) {
    const size_t at = y * args->stride_height + ky * args->dilation_height - args->pad_top;
    if (at >= args->input_height) continue;
    const input_row row = {(const uint8_t*)args->input + at * args->input_row_stride + v->first,
                           args->input_width, args->input_pixel_stride, v->padding.bytes};
    for (size_t kx = 0; kx < args->kernel_width; kx++) {
      const int8_t* tap = args->weights + (ky * args->kernel_width + kx) * args->tap_stride;
      const words weight = (words)load_channels(tap + v->first, v->count, true).all32;
      const size_t column = x * args->stride_width + kx * args->dilation_width - args->pad_left;
      weight_sum += weight;
      KILN_UNROLLED
      for (size_t p = 0; p < 4; p++) {
        const uint8_t* pixel = pixel_at(row, column + p * args->stride_width);
        sums[p] += weight * (words)load_channels(pixel, v->count, is_signed).all32;
      }
    }
  }
  const words start = (words)v->bias.all32 - weight_sum * (uint32_t)args->input_zero_point;
  KILN_UNROLLED
  for (size_t p = 0; p < 4; p++) {
    vi8_bits total;
    sums[p] += start;
    memcpy(&total, &sums[p], sizeof total);
    totals[p] = vi32_load(total.lanes);
  }
}

KILN_INLINE void convolve_four(const layer* args, const channel_vector* v, size_t y, size_t x,
                               vi8_range range) {
  vi32 sums[4];
  sum_windows(args, v, y, x, sums);
  KILN_UNROLLED
  for (size_t p = 0; p < 4; p++)
    sums[p] = vi32_round_far(vf32_mul(vi32_to_f32(sums[p]), vf32_load(v->scale)));
  const vi8_bits pixels = vi8_bits_of(vi8_finish(sums, range));
  uint8_t* output = (uint8_t*)args->output + y * args->output_row_stride + v->first;
  for (size_t p = 0; p < kiln_smaller(4, args->output_width - x); p++) {
    uint8_t* pixel = output + (x + p) * args->output_pixel_stride;
    if (v->count == VF32_LANES) {  // a constant size needs no call
      memcpy(pixel, pixels.bytes + p * VF32_LANES, VF32_LANES);
    } else {
      memcpy(pixel, pixels.bytes + p * VF32_LANES, v->count);
    }
  }
}

// The last vector of channels may overlap the one before it.
KILN_NOINLINE void convolve_any_window(const layer* args) {
  const vi8_range range = vi8_range_of(args->output_zero_point, args->clamp.min, args->clamp.max);
  channel_vector v = {.count = VF32_LANES > 1 ? kiln_smaller(args->channels, VF32_LANES) : 1};
  v.padding = vi8_bits_of(vi8_splat((uint8_t)args->input_zero_point));
  for (size_t y = 0; y < args->output_height; y++) {
    for (size_t next = 0; next < args->channels; next += VF32_LANES) {
      v.first = kiln_smaller(next, args->channels - v.count);
      v.bias = vi8_bits_of(vi8_load_part(args->bias + v.first, v.count * sizeof(int32_t)));
      vi8_store(v.scale, vi8_load_part(args->scale + v.first, v.count * sizeof(float)));
      for (size_t x = 0; x < args->output_width; x += 4) convolve_four(args, &v, y, x, range);
    }
  }
}

#endif  // KILN_I8_DWCONV_ANY_WINDOW_H
