// Luma and a pair of chroma bytes to three channels, as kiln_yuv_matrix describes.
KILN_INLINE void kiln_yuv_to_colour(const kiln_yuv_matrix* matrix, vf32 luma, vf32 a, vf32 b,
                                    vf32 colour[3]) {
  const vf32 zero = vf32_zero(), white = vf32_splat(255.0f), grey = vf32_splat(128.0f);
  a = vf32_sub(a, grey);
  b = vf32_sub(b, grey);
  luma = vf32_at_least(vf32_sub(luma, vf32_splat(matrix->black)), zero);
  luma = vf32_mul(luma, vf32_splat(matrix->gain));
  const vf32 green = vf32_fma(a, vf32_splat(matrix->green_a), luma);
  colour[0] = vf32_clamp(vf32_fma(a, vf32_splat(matrix->first_a), luma), zero, white);
  colour[1] = vf32_clamp(vf32_fma(b, vf32_splat(matrix->green_b), green), zero, white);
  colour[2] = vf32_clamp(vf32_fma(b, vf32_splat(matrix->last_b), luma), zero, white);
}
