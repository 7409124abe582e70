// One block of a tile whose `a` is bytes.
//
// They are multiplied by the nibbles as they are. The zero point comes off afterwards:
// the sum of a (w - zero point) is the sum of a w, less the zero point times the sum of a.
#ifndef KILN_I4_GEMM_BYTES_H
#define KILN_I4_GEMM_BYTES_H

typedef vi32 integer_sums[MOST_ROWS][MOST_VECTORS];

#ifdef vi32x4_add_multiple
// Without a dot product, each step is widened to int16, and a row's sums are one group of
// registers.
typedef uint32_t group_words __attribute__((vector_size(4 * VI8_BYTES)));
typedef int16_t group_weights __attribute__((vector_size(2 * VI8_BYTES), aligned(2), may_alias));

KILN_INLINE void unpack_bytes(tile_dims dims, const char* nibbles, char* to) {
  group_words words;
  memcpy(&words, __builtin_assume_aligned(nibbles, sizeof(uint32_t)), sizeof words);
  KILN_UNROLLED
  for (size_t step = 0; step < LANE_STEPS; step++) {
    const group_words shifted = words >> (unsigned)(step % 4 * 8 + step / 4 * 4);
    ((group_weights*)to)[step] = __builtin_convertvector(shifted, group_weights) & 15;
  }
}

KILN_INLINE void multiply_bytes(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                                size_t end, const char* b) {
  vi32x4 sums[MOST_ROWS] = {0};
  KILN_ROLLED
  do {
    fetch_ahead(dims, b);
    // Through memory, or clang sees how small they are and no longer widens as it multiplies.
    group_weights own[LANE_STEPS];
    if (!dims.unpacked) unpack_bytes(dims, b, (char*)kiln_opaque_offset(own, 0));
    const int16_t* weights = dims.unpacked ? (const int16_t*)b : (const int16_t*)own;
    KILN_UNROLLED
    for (size_t step = 0; step < LANE_STEPS; step++) {
      KILN_UNROLLED
      for (size_t i = 0; i < dims.rows; i++) {
        sums[i] = vi32x4_add_multiple(sums[i], (int8_t)a[i][at + step], weights);
      }
      weights = kiln_opaque_offset(weights, 4 * VF32_LANES);
    }
    b += lane_bytes(dims);
  } while ((at += LANE_STEPS) < end);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) vi32x4_split(sums[i], c[i], dims.vectors);
}
#else
#ifdef vi32_mmla
// The rows that a matrix product takes, in pairs. It wants both halves of a column side by side,
// and two rows would not repay those shuffles.
KILN_INLINE size_t paired_rows(tile_dims dims) { return dims.rows < 4 ? 0 : dims.rows / 2 * 2; }

// The first or the second two columns of a vector.
KILN_INLINE vi8 unpack_part(vi8 both, size_t part) {
  const uint32x4x2_t columns =
      vzipq_u32(vreinterpretq_u32_u8(vi4_half(both, 0)), vreinterpretq_u32_u8(vi4_half(both, 1)));
  return vreinterpretq_u8_u32(columns.val[part]);
}
#else
#define unpack_part vi4_half
#endif

// Vector `v` of a lane unpacks to two parts, of a byte for each nibble.
KILN_INLINE vi8 load_part(tile_dims dims, const char* b, size_t v, size_t part) {
  return dims.unpacked ? vi8_load(b + (part * dims.vectors + v) * VI8_BYTES)
                       : unpack_part(vi8_load(b + v * VI8_BYTES), part);
}

KILN_INLINE void unpack_bytes(tile_dims dims, const char* nibbles, char* to) {
  KILN_UNROLLED
  for (size_t i = 0; i < 2 * dims.vectors; i++) {
    vi8_store(to + i * VI8_BYTES, load_part(dims, nibbles, i % dims.vectors, i / dims.vectors));
  }
}

#ifdef vi32_mmla
KILN_INLINE size_t steps_at_once(tile_dims dims) { return LANE_STEPS; }

// The steps from `at` on. The sums of a pair are the squares of kiln/simd/neon_matrix.h.
KILN_INLINE void multiply_steps(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                                const char** b) {
  vi8 pairs[MOST_ROWS / 2];
  KILN_UNROLLED
  for (size_t i = 0; i < paired_rows(dims); i += 2) {
    pairs[i / 2] = neon_load_rows(a[i] + at, a[i + 1] + at);
  }
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    KILN_UNROLLED
    for (size_t i = paired_rows(dims); i < dims.rows; i++) {  // never with unpacked weights
      const vi8 both = vi8_load(*b + v * VI8_BYTES);
      c[i][v] = vi4_dot(c[i][v], vi4_half(both, 0), vword_load(a[i] + at));
      c[i][v] = vi4_dot(c[i][v], vi4_half(both, 1), vword_load(a[i] + at + 4));
    }
    const vi8 columns[] = {load_part(dims, *b, v, 0), load_part(dims, *b, v, 1)};
    KILN_UNROLLED
    for (size_t i = 0; i < paired_rows(dims); i++) {
      c[i][v] = vi32_compute_now(vi32_mmla_signed(c[i][v], pairs[i / 2], columns[i % 2]));
    }
  }
}

KILN_INLINE void squares_to_rows(integer_sums c, tile_dims dims) {
  KILN_UNROLLED
  for (size_t i = 0; i < paired_rows(dims); i += 2) {
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) vi32_swap_squares(&c[i][v], &c[i + 1][v]);
  }
}
#else
#define squares_to_rows(c, dims)

// A whole lane, or one part of it. With more, gcc copies sums from register to register.
KILN_INLINE size_t steps_at_once(tile_dims dims) { return dims.unpacked ? 4 : LANE_STEPS; }

// The steps from `at` on.
KILN_INLINE void multiply_steps(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                                const char** b) {
  KILN_UNROLLED
  for (size_t half = 0; half < steps_at_once(dims) / 4; half++) {
    if (dims.rows > 2) KILN_OPAQUE(*b);  // loading again spares the registers
    vi8 nibbles[MOST_VECTORS];
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) nibbles[v] = load_part(dims, *b, v, half);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      const vword word = vword_load(a[i] + at + 4 * half);
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vi4_dot(c[i][v], nibbles[v], word);
    }
  }
}
#endif

// Steps `at` to `end` of the rows of a, with the nibbles from b on.
KILN_INLINE void multiply_bytes(integer_sums c, tile_dims dims, const char* const* a, size_t at,
                                size_t end, const char* b) {
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    c[i / dims.vectors][i % dims.vectors] = vi32_splat(0);
  }
  KILN_ROLLED
  do {
    KILN_OPAQUE(at);  // one index for all rows
    fetch_ahead(dims, b);
    multiply_steps(c, dims, a, at, &b);
    b += lane_bytes(dims) * steps_at_once(dims) / LANE_STEPS;
  } while ((at += steps_at_once(dims)) < end);
  squares_to_rows(c, dims);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    c[i / dims.vectors][i % dims.vectors] = vi4_total(c[i / dims.vectors][i % dims.vectors]);
  }
}
#endif

// A block's sum of bytes fits in 16 bits, and the upper 16 of a zero point's lane are 0.
KILN_INLINE void take_off_zero_points(integer_sums c, tile_dims dims, const uint8_t* zero_points,
                                      const int32_t* a_sum, size_t stride) {
  if (zero_points == NULL) {
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++, a_sum = kiln_opaque_offset(a_sum, stride)) {
      const vi32 excess = vi32_splat(*a_sum * USUAL_ZERO_POINT);
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) c[i][v] = vi32_sub(c[i][v], excess);
    }
    return;
  }
  vi8_bits zeros[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    vi32_store(zeros[v].lanes, vi32_load_u8(zero_points + v * VF32_LANES));
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, a_sum = kiln_opaque_offset(a_sum, stride)) {
    const vword negated = vword_load(&(int32_t){-*a_sum});
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      c[i][v] = vi32_dot2_word(c[i][v], negated, vi8_load(&zeros[v]));
    }
  }
}

KILN_INLINE void add_sums(float* totals, integer_sums c, tile_dims dims, const float* scales,
                          const float* a_scale, size_t stride) {
  vf32 of_columns[MOST_VECTORS];
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) of_columns[v] = vf32_load(scales + v * VF32_LANES);
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++, a_scale = kiln_opaque_offset(a_scale, stride)) {
    const vf32 of_row = vf32_splat(*a_scale);
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) {
      add_to_total(totals, i * dims.vectors + v, vi32_to_f32(c[i][v]),
                   vf32_mul(of_row, of_columns[v]));
    }
  }
}

// Steps `first` to `end` of a block. If that is too long for a tally (kiln/simd/i4.h) it goes in
// several runs, whose sums wait in memory.
KILN_INLINE void multiply_block(integer_sums c, tile_dims dims, const char* const* a, size_t first,
                                size_t end, const char* weights) {
  if (VI4_MOST_PRODUCTS >= MOST_BLOCK) {
    multiply_bytes(c, dims, a, first, end, weights);
    return;
  }
  vi32 waiting[MOST_ROWS * MOST_VECTORS];
  for (size_t at = first;; at += VI4_MOST_PRODUCTS) {
    const char* b = weights + (at - first) / LANE_STEPS * lane_bytes(dims);
    multiply_bytes(c, dims, a, at, kiln_smaller(at + VI4_MOST_PRODUCTS, end), b);
    vi32* earlier = kiln_opaque_offset(waiting, 0);
    if (at != first) {
      KILN_UNROLLED
      for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
        vi32* sum = &c[i / dims.vectors][i % dims.vectors];
        *sum = vi32_add(*sum, earlier[i]);
      }
    }
    if (at + VI4_MOST_PRODUCTS >= end) return;
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
      earlier[i] = c[i / dims.vectors][i % dims.vectors];
    }
  }
}

#endif  // KILN_I4_GEMM_BYTES_H
