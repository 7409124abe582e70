// True in the lanes whose index lacks the bit `n`.
KILN_INLINE vmask kiln_lanes_without(size_t n) {
  float bits[VF32_LANES];
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) bits[i] = (i & n) != 0 ? 1.0f : 0.0f;
  return vf32_equal(vf32_load(bits), vf32_zero());
}

// p[VF32_LANES - 1] down to p[0].
KILN_INLINE vf32 kiln_load_reversed(const float* p) {
  uint32_t offsets[VF32_LANES];
  KILN_UNROLLED
  for (uint32_t i = 0; i < VF32_LANES; i++) offsets[i] = VF32_LANES - 1 - i;
  return vf32_gather_near(p, offsets, 0);
}

// The even and the odd lanes of a followed by b, in the order that vf32_unmix restores.
KILN_INLINE void kiln_even_odd(vf32 a, vf32 b, vf32* even, vf32* odd) {
  float lanes[2 * VF32_LANES];
  vf32_store(lanes, a);
  vf32_store(lanes + VF32_LANES, b);
  vf32_load_even_odd_mixed(lanes, even, odd);
}

// a[0] + a[1], a[2] + a[3]... and then the same of b.
KILN_INLINE vf32 kiln_add_neighbours(vf32 a, vf32 b) {
  vf32 even, odd;
  kiln_even_odd(a, b, &even, &odd);
  return vf32_unmix(vf32_add(even, odd));
}

// A vector of offsets, which may lie anywhere in an array.
typedef uint32_t kiln_offsets __attribute__((vector_size(4 * VF32_LANES), aligned(4), may_alias));

// Whether each of `count` offsets, which fill whole vectors, is `step` more than the one before.
KILN_INLINE bool kiln_evenly_spaced(const uint32_t* offsets, size_t count, uint32_t step) {
  if (count == 0 || offsets[count - 1] - offsets[0] != (count - 1) * step) return false;
  kiln_offsets expected = {0}, differences = {0};
  KILN_UNROLLED
  for (uint32_t i = 0; i < VF32_LANES; i++) expected[i] = i * step;
  expected += offsets[0];
  for (size_t i = 0; i < count; i += VF32_LANES, expected += VF32_LANES * step) {
    differences |= *(const kiln_offsets*)(offsets + i) ^ expected;
  }
  uint32_t any = 0;
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) any |= differences[i];
  return any == 0;
}

#if VF32_LANES == 16
// Eight bytes from each of eight offsets. Broadcasts and blends leave the shuffle unit free.
KILN_INLINE vf32 kiln_gather_pairs(const uint8_t* p, const uint32_t* offsets) {
  vf32 pairs[15];
  KILN_UNROLLED
  for (size_t i = 0; i < 8; i++) {
    float pair[2];
    memcpy(pair, p + offsets[i], sizeof pair);
    pairs[i] = vf32_splat_pair(pair);
  }
  KILN_UNROLLED
  for (size_t i = 0; i < 7; i++) {  // each blend joins the end of the queue
    const vmask first = kiln_lanes_without(i < 4 ? 2 : i < 6 ? 4 : 8);
    pairs[8 + i] = vf32_select(first, pairs[2 * i], pairs[2 * i + 1]);
  }
  return pairs[14];
}

// vf32_gather_u8x8, which would otherwise fill its vectors one lane at a time.
KILN_INLINE void kiln_gather_u8x8(const uint8_t* p, const uint32_t* offsets, vf32 bytes[8]) {
  vf32 words[2];
  kiln_even_odd(kiln_gather_pairs(p, offsets), kiln_gather_pairs(p, offsets + 8), &words[0],
                &words[1]);
  vf32_load_u8x4((const uint8_t*)&words[0], bytes);
  vf32_load_u8x4((const uint8_t*)&words[1], bytes + 4);
}
#else
#define kiln_gather_u8x8 vf32_gather_u8x8
#endif
