// Turns planes of bytes into pixels of two to four channels, and back.
//
// Zipping the first half of n bytes with the second moves byte i to 2 * i modulo n - 1. For 32
// pixels, five zips move byte pixel * channels + c to c * 32 + pixel, and five unzips move it back.
#if VF32_LANES > 1

enum { ZIPPED_PIXELS = 32, ZIPS = 5, MOST_CHANNELS = 4 };

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

#define EIGHT_PAIRS(a, b, step)                                                                 \
  (a), (b), (a) + (step), (b) + (step), (a) + 2 * (step), (b) + 2 * (step), (a) + 3 * (step),   \
      (b) + 3 * (step), (a) + 4 * (step), (b) + 4 * (step), (a) + 5 * (step), (b) + 5 * (step), \
      (a) + 6 * (step), (b) + 6 * (step), (a) + 7 * (step), (b) + 7 * (step)

// Zips, or else unzips, 2 * `channels` vectors.
KILN_INLINE void zip_bytes(sixteen_bytes* v, size_t channels, bool zips) {
  sixteen_bytes next[2 * MOST_CHANNELS];
  KILN_UNROLLED
  for (size_t i = 0; i < channels; i++) {
    if (zips) {
      next[2 * i] = SHUFFLE(sixteen_bytes, v[i], v[channels + i], EIGHT_PAIRS(0, 16, 1));
      next[2 * i + 1] = SHUFFLE(sixteen_bytes, v[i], v[channels + i], EIGHT_PAIRS(8, 24, 1));
    } else {
      next[i] = SHUFFLE(sixteen_bytes, v[2 * i], v[2 * i + 1], EIGHT_PAIRS(0, 2, 4));
      next[channels + i] = SHUFFLE(sixteen_bytes, v[2 * i], v[2 * i + 1], EIGHT_PAIRS(1, 3, 4));
    }
  }
  KILN_UNROLLED
  for (size_t i = 0; i < 2 * channels; i++) v[i] = next[i];
}

// The last 32 pixels overlap those before.
KILN_INLINE void zip_pixels(kiln_bytes_transpose_kernel_args args, size_t channels,
                            bool to_planes) {
  const size_t pixels = to_planes ? args.rows : args.columns;
  const size_t plane = to_planes ? args.output_stride : args.input_stride;
  for (size_t next = 0; next < pixels; next += ZIPPED_PIXELS) {
    const size_t first = kiln_smaller(next, pixels - ZIPPED_PIXELS);
    sixteen_bytes v[2 * MOST_CHANNELS];
    size_t in_pixels[2 * MOST_CHANNELS], in_planes[2 * MOST_CHANNELS];
    KILN_UNROLLED
    for (size_t i = 0; i < 2 * channels; i++) {
      in_pixels[i] = first * channels + i * 16;
      in_planes[i] = i / 2 * plane + first + i % 2 * 16;
      memcpy(&v[i], (const uint8_t*)args.input + (to_planes ? in_pixels : in_planes)[i], 16);
    }
    // Where the channels are a power of two, a zip or two go the rest of the way round.
    const bool goes_round = !to_planes && channels != 3;
    const size_t rounds = goes_round ? channels / 2 : (size_t)ZIPS;
    KILN_UNROLLED
    for (size_t round = 0; round < rounds; round++) zip_bytes(v, channels, to_planes || goes_round);
    KILN_UNROLLED
    for (size_t i = 0; i < 2 * channels; i++) {
      memcpy((uint8_t*)args.output + (to_planes ? in_planes : in_pixels)[i], &v[i], 16);
    }
  }
}

// Does nothing and returns false for any other matrix.
KILN_INLINE bool transpose_if_pixels(kiln_bytes_transpose_kernel_args args) {
  const bool to_pixels = args.output_stride == args.rows && args.columns >= ZIPPED_PIXELS;
  const bool to_planes = args.input_stride == args.columns && args.rows >= ZIPPED_PIXELS;
  if (to_pixels && args.rows == 2) {
    zip_pixels(args, 2, false);
  } else if (to_pixels && args.rows == 3) {
    zip_pixels(args, 3, false);
  } else if (to_pixels && args.rows == 4) {
    zip_pixels(args, 4, false);
  } else if (to_planes && args.columns == 2) {
    zip_pixels(args, 2, true);
  } else if (to_planes && args.columns == 3) {
    zip_pixels(args, 3, true);
  } else if (to_planes && args.columns == 4) {
    zip_pixels(args, 4, true);
  } else {
    return false;
  }
  return true;
}

#endif
