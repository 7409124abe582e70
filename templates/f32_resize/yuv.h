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

// The chroma of the pixel at each offset in bytes[0] and bytes[1], and of the next pixel in
// bytes[2] and bytes[3]. Unless `exact`, it reads eight bytes from the first.
KILN_INLINE void kiln_gather_chroma(const uint8_t* chroma, const uint32_t* offsets, bool exact,
                                    vf32 bytes[8]) {
  uint32_t own[VF32_LANES], next[VF32_LANES];
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++)
    own[i] = offsets[i] & ~1u, next[i] = (offsets[i] + 1) & ~1u;
  if (exact) {
    vf32_gather_u8(chroma, own, 2, bytes);
    vf32_gather_u8(chroma, next, 2, bytes + 2);
    return;
  }
  // After an even offset, the next pixel shares the first pair.
  const kiln_offsets parities = *(const kiln_offsets*)offsets & 1;
  vf32 odd[4];
  vf32_load_u8x4((const uint8_t*)&parities, odd);
  const vmask shares = vf32_equal(odd[0], vf32_zero());
  kiln_gather_u8x8(chroma, own, bytes);
  bytes[2] = vf32_select(shares, bytes[0], bytes[2]);
  bytes[3] = vf32_select(shares, bytes[1], bytes[3]);
}
