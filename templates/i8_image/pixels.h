// A block of VI8_BYTES pixels is normalised into floats, in the tensor's layout, and those are
// quantised. The division bounds the speed, so formats are told apart as the kernel runs.
#ifndef KILN_I8_IMAGE_PIXELS_H
#define KILN_I8_IMAGE_PIXELS_H

#include <kiln/simd/i8.h>

KILN_INLINE void load_channels(const kiln_i8_image_kernel_args* args, const uint8_t* pixels,
                               vf32 channels[4]) {
  if (args->pixel_bytes == 1) {
    channels[0] = channels[1] = channels[2] = vf32_load_u8(pixels);
  } else if (args->pixel_bytes == 3) {
    vf32_load_u8x3(pixels, channels);
  } else {
    vf32_load_u8x4(pixels, channels);
  }
  if (args->reverse) {
    const vf32 first = channels[0];
    channels[0] = channels[2];
    channels[2] = first;
  }
}

KILN_INLINE void normalise_block(const kiln_i8_image_kernel_args* args, const uint8_t* pixels,
                                 bool planar, float* numbers) {
  for (size_t i = 0; i < VI8_BYTES; i += VF32_LANES) {
    vf32 channels[4];
    load_channels(args, pixels + i * args->pixel_bytes, channels);
    KILN_UNROLLED
    for (size_t c = 0; c < 3; c++) {
      channels[c] =
          vf32_mul(vf32_sub(channels[c], vf32_splat(args->mean[c])), vf32_splat(args->scale[c]));
      if (planar) vf32_store(numbers + c * VI8_BYTES + i, channels[c]);
    }
    if (!planar) vf32_store3(numbers + 3 * i, channels[0], channels[1], channels[2]);
  }
}

KILN_INLINE vi8 quantise_vector(const float* numbers, float scale, vi8_range range) {
  vi32 levels[4];
  KILN_UNROLLED
  for (size_t v = 0; v < 4; v++)
    levels[v] = vi32_round_any(vf32_div(vf32_load(numbers + v * VF32_LANES), vf32_splat(scale)));
  return vi8_finish(levels, range);
}

KILN_INLINE void convert_image(const kiln_i8_image_kernel_args* args) {
  const vi8_range range = vi8_whole_range(args->quantisation.type, args->quantisation.zero_point);
  const bool planar = args->layout == KILN_NCHW || args->channels == 1;
  uint8_t last_pixels[4 * VI8_BYTES] = {0};  // of a row, with room for a whole block
  for (size_t y = 0; y < args->height; y++) {
    for (size_t x = 0; x < args->width; x += VI8_BYTES) {
      const size_t count = kiln_smaller(args->width - x, VI8_BYTES), first = y * args->width + x;
      const uint8_t* pixels = args->pixels + y * args->row_stride + x * args->pixel_bytes;
      if (count < VI8_BYTES) pixels = memcpy(last_pixels, pixels, count * args->pixel_bytes);
      float numbers[3 * VI8_BYTES];
      normalise_block(args, pixels, planar, numbers);
      // The block is up to three vectors of bytes: planes, or else consecutive ones.
      for (size_t v = 0; planar ? v < args->channels : v * VI8_BYTES < 3 * count; v++) {
        const size_t at = planar ? v * args->plane_stride + first : 3 * first + v * VI8_BYTES;
        vi8_store_part((uint8_t*)args->output + at,
                       quantise_vector(numbers + v * VI8_BYTES, args->quantisation.scale, range),
                       planar ? count : kiln_smaller(3 * count - v * VI8_BYTES, VI8_BYTES));
      }
    }
  }
}

#endif  // KILN_I8_IMAGE_PIXELS_H
