// Sums and maxima across the lanes of vectors. Include it after an ISA's header.
#ifndef KILN_SIMD_FOLDS_H
#define KILN_SIMD_FOLDS_H

// True in the first `count` lanes.
KILN_INLINE vmask vmask_first(size_t count) {
  float indices[VF32_LANES];
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) indices[i] = (float)i;
  return vf32_less(vf32_load(indices), vf32_splat((float)(int)count));
}

// The sum, or if `maximum` the larger, which is NaN if either is.
KILN_INLINE vf32 vf32_combine(vf32 a, vf32 b, bool maximum) {
  return maximum ? vf32_max(a, b) : vf32_add(a, b);
}

// Lane i combines all the lanes of rows[i], in an order that does not depend on i.
KILN_INLINE vf32 vf32_combine_each(const vf32 rows[VF32_LANES], bool maximum) {
  // Combining neighbouring lanes of the rows, or neighbouring columns, comes to the same. Wide
  // vectors take half as many shuffles the first way.
  const bool by_lanes = VF32_LANES >= 16;
  vf32 queue[2 * VF32_LANES - 1];
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) queue[i] = rows[i];
  if (!by_lanes) vf32_transpose(queue);
  KILN_UNROLLED
  for (size_t i = 0; i + 1 < VF32_LANES; i++) {  // each pair's result joins the end of the queue
    vf32 even = queue[2 * i], odd = queue[2 * i + 1];
    if (by_lanes) {
      float pair[2 * VF32_LANES];
      vf32_store(pair, even);
      vf32_store(pair + VF32_LANES, odd);
      vf32_load_even_odd(pair, &even, &odd);
    }
    queue[VF32_LANES + i] = vf32_combine(even, odd, maximum);
  }
  return queue[2 * VF32_LANES - 2];
}

#endif  // KILN_SIMD_FOLDS_H
