// Matrices with two or three interleaved channels on one side, which would fill little of a square.

// Planes of `pixels` floats become pixels of `channels`. The last vector overlaps the one before.
KILN_INLINE void interleave(const kiln_f32_transpose_kernel_args* args, size_t channels) {
  const size_t pixels = args->columns, plane = args->input_stride;
  const float* input = args->input;
  float* output = args->output;
  for (size_t next = 0; next < pixels; next += VF32_LANES) {
    const size_t i = kiln_smaller(next, pixels - VF32_LANES);
    const vf32 a = vf32_load(input + i), b = vf32_load(input + plane + i);
    if (channels == 2) vf32_store2(output + 2 * i, a, b);
    if (channels == 3) vf32_store3(output + 3 * i, a, b, vf32_load(input + 2 * plane + i));
  }
}

KILN_INLINE void deinterleave(const kiln_f32_transpose_kernel_args* args, size_t channels) {
  const size_t pixels = args->rows, plane = args->output_stride;
  const float* input = args->input;
  float* output = args->output;
  for (size_t next = 0; next < pixels; next += VF32_LANES) {
    const size_t i = kiln_smaller(next, pixels - VF32_LANES);
    vf32 planes[3];
    if (channels == 2) vf32_load_even_odd(input + 2 * i, &planes[0], &planes[1]);
    if (channels == 3) vf32_load3(input + 3 * i, planes);
    KILN_UNROLLED
    for (size_t c = 0; c < channels; c++) vf32_store(output + c * plane + i, planes[c]);
  }
}

// Does nothing and returns false for any other matrix.
KILN_INLINE bool transpose_if_narrow(const kiln_f32_transpose_kernel_args* args) {
  const bool to_pixels = args->output_stride == args->rows && args->columns >= VF32_LANES;
  const bool to_planes = args->input_stride == args->columns && args->rows >= VF32_LANES;
  if (to_pixels && args->rows == 2) {
    interleave(args, 2);
  } else if (to_pixels && args->rows == 3) {
    interleave(args, 3);
  } else if (to_planes && args->columns == 2) {
    deinterleave(args, 2);
  } else if (to_planes && args->columns == 3) {
    deinterleave(args, 3);
  } else {
    return false;
  }
  return true;
}
