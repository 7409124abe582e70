// Every primitive of one vector header against its scalar meaning. In C, so that it also runs where
// GoogleTest does not.
#include <float.h>
#include <stdio.h>

#include "harness/guarded.h"

#include ISA_HEADER

enum { LANES = VF32_LANES, UNTOUCHED = -7 };

static int wrong_lanes;

// Any NaN matches any other, and zeros of either sign match.
static void expect_float(const char* what, size_t lane, float got, float expected) {
  if (got == expected || (isnan(got) && isnan(expected))) return;
  if (wrong_lanes++ < 20) printf("%s: lane %zu is %a, not %a\n", what, lane, got, expected);
}

// `meaning` gives lane i.
#define EXPECT_LANES(vector, meaning)                                             \
  do {                                                                            \
    float got[LANES];                                                             \
    vf32_store(got, vector);                                                      \
    for (size_t i = 0; i < LANES; i++) expect_float(#vector, i, got[i], meaning); \
  } while (0)

// ---- Arithmetic

// The square of 1 + 2^-12, less 1, tells one rounding from two.
static const float awkward[] = {0.0f,    -0.0f, 1.0f,    -1.0f,    0x1.001p0f, 0.1f, -3.7f,
                                1000.5f, 1e-9f, FLT_MAX, INFINITY, -INFINITY,  NAN};
enum { AWKWARD = sizeof awkward / sizeof *awkward };

static float multiply_add(float a, float b, float c) {
  return ISA_FUSED ? fmaf(a, b, c) : a * b + c;
}

static float at_least(float v, float low) { return v < low ? low : v; }
static float at_most(float v, float high) { return v > high ? high : v; }

static void check_operators(const float* a, const float* b, const float* c) {
  const vf32 va = vf32_load(a), vb = vf32_load(b), vc = vf32_load(c);
  EXPECT_LANES(vf32_zero(), 0.0f);
  EXPECT_LANES(vf32_splat(a[0]), a[0]);
  EXPECT_LANES(vf32_compute_now(va), a[i]);
  EXPECT_LANES(vf32_settle(va), a[i]);
  EXPECT_LANES(vf32_add(va, vb), a[i] + b[i]);
  EXPECT_LANES(vf32_sub(va, vb), a[i] - b[i]);
  EXPECT_LANES(vf32_mul(va, vb), a[i] * b[i]);
  EXPECT_LANES(vf32_div(va, vb), a[i] / b[i]);
  EXPECT_LANES(vf32_abs(va), fabsf(a[i]));
  EXPECT_LANES(vf32_sqrt(va), sqrtf(a[i]));
  EXPECT_LANES(vf32_copy_sign(va, vb), copysignf(a[i], b[i]));
  EXPECT_LANES(vf32_fma(va, vb, vc), multiply_add(a[i], b[i], c[i]));
  EXPECT_LANES(vf32_accumulate(va, vb, vc), multiply_add(a[i], b[i], c[i]));
  EXPECT_LANES(vf32_fnma(va, vb, vc), multiply_add(-a[i], b[i], c[i]));
}

static void check_comparisons(const float* a, const float* b, const float* c) {
  const vf32 va = vf32_load(a), vb = vf32_load(b), vc = vf32_load(c);
  const vmask masks[] = {vf32_less(va, vb), vf32_equal(va, vb)};
  EXPECT_LANES(vf32_select(masks[0], vc, va), a[i] < b[i] ? c[i] : a[i]);
  EXPECT_LANES(vf32_select(masks[1], vc, va), a[i] == b[i] ? c[i] : a[i]);
  EXPECT_LANES(vf32_keep(vc, masks[0]), a[i] < b[i] ? c[i] : 0.0f);
  EXPECT_LANES(vf32_max(va, vb), isnan(b[i]) ? NAN : at_least(a[i], b[i]));
  EXPECT_LANES(vf32_min(va, vb), isnan(b[i]) ? NAN : at_most(a[i], b[i]));
  if (!(b[0] <= c[0])) return;
  const vf32 low = vf32_splat(b[0]), high = vf32_splat(c[0]);
  EXPECT_LANES(vf32_at_least(va, low), at_least(a[i], b[0]));
  EXPECT_LANES(vf32_at_most(va, high), at_most(a[i], c[0]));
  EXPECT_LANES(vf32_clamp(va, low, high), at_most(at_least(a[i], b[0]), c[0]));
}

static void check_quads(const float* a, const float* b, const float* c) {
  const vf32 va = vf32_load(a), vc = vf32_load(c);
  const vquad quad = vquad_load(b);
  EXPECT_LANES(vf32_fma_lane(va, quad, 0, vc), multiply_add(a[i], b[0], c[i]));
  EXPECT_LANES(vf32_fma_lane(va, quad, 1, vc), multiply_add(a[i], b[1], c[i]));
  EXPECT_LANES(vf32_fma_lane(va, quad, 2, vc), multiply_add(a[i], b[2], c[i]));
  EXPECT_LANES(vf32_fma_lane(va, quad, 3, vc), multiply_add(a[i], b[3], c[i]));
}

// Every triple of awkward values meets in every lane.
static void check_arithmetic(void) {
  float cycle[AWKWARD + LANES + 4];
  for (size_t i = 0; i < sizeof cycle / sizeof *cycle; i++) cycle[i] = awkward[i % AWKWARD];
  for (const float* a = cycle; a < cycle + AWKWARD; a++) {
    for (const float* b = cycle; b < cycle + AWKWARD; b++) {
      for (const float* c = cycle; c < cycle + AWKWARD; c++) {
        check_operators(a, b, c);
        check_comparisons(a, b, c);
        check_quads(a, b, c);
      }
    }
  }
}

static void check_subnormals(void) {
  const volatile float smallest_normal = FLT_MIN;  // or the compiler would do the arithmetic
  const vf32 half = vf32_mul(vf32_splat(smallest_normal), vf32_splat(0.5f));
  EXPECT_LANES(half, strcmp(ISA_NAME, "neon") == 0 ? 0.0f : FLT_MIN / 2);
}

static void check_exp2i(void) {
  for (int first = -126; first + LANES <= 128; first++) {
    float n[LANES];
    for (int i = 0; i < LANES; i++) n[i] = (float)(first + i);
    EXPECT_LANES(vf32_exp2i(vf32_load(n)), ldexpf(1.0f, (int)n[i]));
  }
}

static void check_exp2_of_rounded(void) {
  for (int first = -127; first + LANES <= 129; first++) {
    float n[LANES];
    for (int i = 0; i < LANES; i++) n[i] = (float)(first + i);
    const vf32 sum = vf32_add(vf32_load(n), vf32_splat(VF32_EXP2_ROUNDER));
    EXPECT_LANES(vf32_exp2_of_rounded(sum), n[i] == -127 ? 0.0f : ldexpf(1.0f, (int)n[i]));
  }
}

static void check_split_exponent(void) {
  const float mantissas[] = {1.0f, 0x1.6a09e6p-1f, 0x1.6a09e4p0f, 0.9f, 1.25f};
  for (int n = -125; n <= 127; n++) {
    float m[LANES];
    for (int i = 0; i < LANES; i++) m[i] = mantissas[(n + 125 + i) % 5];
    vf32 exponent;
    const vf32 v = vf32_mul(vf32_load(m), vf32_splat(ldexpf(1.0f, n)));
    EXPECT_LANES(vf32_split_exponent(v, &exponent), m[i]);
    EXPECT_LANES(exponent, (float)n);
  }
}

static void check_sum(void) {
  float bits[LANES];
  for (size_t i = 0; i < LANES; i++) bits[i] = (float)(1 << i);
  expect_float("vf32_sum", 0, vf32_sum(vf32_load(bits)), (float)((1 << LANES) - 1));
  bits[LANES - 1] = NAN;
  expect_float("vf32_sum", 0, vf32_sum(vf32_load(bits)), NAN);
}

// ---- Memory and lane movement, against an unmapped page on one side or the other

static kiln_guarded input_memory, output_memory;
static bool at_end;

// 1, 2, NaN, 4, 5...
static const float* counting(size_t count) {
  float* values = kiln_guarded_take(&input_memory, count * sizeof(float), at_end);
  for (size_t i = 0; i < count; i++) values[i] = i == 2 ? NAN : (float)(i + 1);
  return values;
}

static float* untouched(size_t count) {
  float* values = kiln_guarded_take(&output_memory, count * sizeof(float), at_end);
  for (size_t i = 0; i < count; i++) values[i] = UNTOUCHED;
  return values;
}

static void check_tail(size_t count) {
  const vtail tail = vtail_first(count);
  const float* p = counting(count);
  EXPECT_LANES(vf32_load_tail(p, tail), i < count ? p[i] : 0.0f);
  EXPECT_LANES(vf32_load_part(p, true, tail), i < count ? p[i] : 0.0f);

  p = counting(LANES);
  const vf32 whole = vf32_load_part(p, false, tail);
  float* out = untouched(count);
  vf32_store_tail(out, whole, tail);
  EXPECT_LANES(vf32_load_tail(out, tail), i < count ? p[i] : 0.0f);
  out = untouched(LANES);
  vf32_store_part(out, whole, true, tail);
  EXPECT_LANES(vf32_load(out), i < count ? p[i] : UNTOUCHED);
  vf32_store_part(out, whole, false, tail);
  EXPECT_LANES(vf32_load(out), p[i]);
}

static void check_stream(void) {
  const float* p = counting(LANES);
  float* out = untouched(LANES);
  vf32_stream(out, vf32_load(p));
  vf32_stream_fence();
  EXPECT_LANES(vf32_load(out), p[i]);
}

#define EXPECT_SLIDE(n) EXPECT_LANES(vf32_slide(vf32_load(p), vf32_load(p + LANES), n), p[i + (n)])
#define EXPECT_4_SLIDES(n) \
  EXPECT_SLIDE(n);         \
  EXPECT_SLIDE((n) + 1);   \
  EXPECT_SLIDE((n) + 2);   \
  EXPECT_SLIDE((n) + 3)

static void check_slides(void) {
#if VF32_LANES >= 4
  const float* p = counting((size_t)2 * LANES);
  EXPECT_SLIDE(1);
  EXPECT_SLIDE(2);
  EXPECT_SLIDE(3);
#endif
#if VF32_LANES >= 8
  EXPECT_4_SLIDES(4);
#endif
#if VF32_LANES >= 16
  EXPECT_4_SLIDES(8);
  EXPECT_4_SLIDES(12);
#endif
}

static void check_swaps(void) {
  const float* p = counting(LANES);
  for (size_t n = 1; n < LANES; n *= 2) EXPECT_LANES(vf32_swap(vf32_load(p), n), p[i ^ n]);
}

static void check_float_gathers(void) {
  const uint32_t first = 3;
  uint32_t offsets[LANES];
  for (uint32_t i = 0; i < LANES; i++) offsets[i] = first + (i * 5 + 3) % LANES;
  const float* p = counting(first + LANES);
  EXPECT_LANES(vf32_gather(p, offsets), p[offsets[i]]);
  EXPECT_LANES(vf32_gather_near(p, offsets, first), p[offsets[i]]);
}

static void check_even_odd(void) {
  const float* p = counting((size_t)2 * LANES);
  vf32 even, odd;
  vf32_load_even_odd(p, &even, &odd);
  EXPECT_LANES(even, p[2 * i]);
  EXPECT_LANES(odd, p[2 * i + 1]);
  vf32_load_even_odd_mixed(p, &even, &odd);
  EXPECT_LANES(vf32_unmix(even), p[2 * i]);
  EXPECT_LANES(vf32_unmix(odd), p[2 * i + 1]);
  p = counting(2);
  EXPECT_LANES(vf32_splat_pair(p), p[i % 2]);
}

#ifdef vf32_add_pairs
static void check_pairs_of_lanes(void) {
  const float floats[] = {1, 2, 4, 8, NAN, 32, 64, 128}, inside[] = {1, 1, 0, 1};
  const vf32 a = vf32_load(floats), b = vf32_load(floats + LANES);
  EXPECT_LANES(vf32_add_pairs(a, b), floats[2 * i] + floats[2 * i + 1]);
  EXPECT_LANES(vf32_fma_in_place(a, b, a), fmaf(floats[i], floats[LANES + i], floats[i]));
  const vmask mask = vmask_of_evens(vf32_less(vf32_zero(), vf32_load(inside)));
  EXPECT_LANES(vf32_load_evens(floats, mask), inside[i] > 0 ? floats[2 * i] : 0);
}
#endif

static void check_store2(void) {
  const size_t count = (size_t)2 * LANES;
  const float* p = counting(count);
  float* out = untouched(count);
  vf32_store2(out, vf32_load(p), vf32_load(p + LANES));
  for (size_t i = 0; i < count; i++)
    expect_float("vf32_store2", i, out[i], p[i % 2 * LANES + i / 2]);
}

static void check_load3(void) {
  const float* p = counting((size_t)3 * LANES);
  vf32 channels[3];
  vf32_load3(p, channels);
  for (size_t c = 0; c < 3; c++) EXPECT_LANES(channels[c], p[3 * i + c]);
}

static void check_store3(void) {
  const size_t count = (size_t)3 * LANES;
  const float* p = counting(count);
  float* out = untouched(count);
  vf32_store3(out, vf32_load(p), vf32_load(p + LANES), vf32_load(p + count - LANES));
  for (size_t i = 0; i < count; i++) {
    expect_float("vf32_store3", i, out[i], p[i % 3 * LANES + i / 3]);
  }
}

static void check_transpose(void) {
  const float* p = counting((size_t)LANES * LANES);
  vf32 transposed[LANES];
  for (size_t row = 0; row < LANES; row++) transposed[row] = vf32_load(p + row * LANES);
  vf32_transpose(transposed);
  for (size_t row = 0; row < LANES; row++) EXPECT_LANES(transposed[row], p[i * LANES + row]);

  const size_t stride = LANES + 1;
  p = counting((LANES - 1) * stride + LANES);
  vf32_load_transposed(p, stride, transposed);
  for (size_t row = 0; row < LANES; row++) EXPECT_LANES(transposed[row], p[i * stride + row]);
}

// As `first` goes round, every byte takes every value.
static const uint8_t* pixels(size_t count, size_t first) {
  uint8_t* bytes = kiln_guarded_take(&input_memory, count, at_end);
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)(first + 37 * i);
  return bytes;
}

static void check_pixels(size_t first) {
  const uint8_t* p = pixels(LANES, first);
  EXPECT_LANES(vf32_load_u8(p), p[i]);
  vf32 channels[4];
  p = pixels((size_t)3 * LANES, first);
  vf32_load_u8x3(p, channels);
  for (size_t c = 0; c < 3; c++) EXPECT_LANES(channels[c], p[3 * i + c]);
  p = pixels((size_t)4 * LANES, first);
  vf32_load_u8x4(p, channels);
  for (size_t c = 0; c < 4; c++) EXPECT_LANES(channels[c], p[4 * i + c]);
  EXPECT_LANES(vf32_load_u8_strided(p + 3, 4), p[4 * i + 3]);
}

// The offsets come out of order, and reach both ends of the bytes.
static void check_gather(size_t first) {
  uint32_t offsets[LANES];
  for (size_t i = 0; i < LANES; i++) offsets[i] = (uint32_t)(i * 5 % LANES * 3);
  const size_t last = (size_t)3 * (LANES - 1);
  vf32 bytes[8];
  const uint8_t* p = pixels(last + 2, first);
  vf32_gather_u8(p, offsets, 2, bytes);
  for (size_t c = 0; c < 2; c++) EXPECT_LANES(bytes[c], p[offsets[i] + c]);
  p = pixels(last + 4, first);
  vf32_gather_u8(p, offsets, 4, bytes);
  for (size_t c = 0; c < 4; c++) EXPECT_LANES(bytes[c], p[offsets[i] + c]);
  p = pixels(last + 8, first);
  vf32_gather_u8x8(p, offsets, bytes);
  for (size_t c = 0; c < 8; c++) EXPECT_LANES(bytes[c], p[offsets[i] + c]);
}

static void check_pixel_pairs(size_t first) {
  vf32 pair[2][4];
  for (size_t count = 3; count <= 4; count++) {
    const uint8_t* p = pixels(2 * count * LANES, first);
    if (count == 3) vf32_load_u8x3_pair(p, pair[0], pair[1]);
    if (count == 4) vf32_load_u8x4_pair(p, pair[0], pair[1]);
    for (size_t c = 0; c < count; c++) {
      EXPECT_LANES(pair[0][c], p[count * i + c]);
      EXPECT_LANES(pair[1][c], p[count * (LANES + i) + c]);
    }
  }
}

int count_wrong_lanes(void) {
  check_arithmetic();
  check_subnormals();
  check_exp2i();
  check_exp2_of_rounded();
  check_split_exponent();
  check_sum();
  for (int side = 0; side < 2; side++) {
    at_end = side == 0;
    for (size_t count = 1; count <= LANES; count++) check_tail(count);
    check_stream();
    check_slides();
    check_swaps();
    check_float_gathers();
    check_even_odd();
#ifdef vf32_add_pairs
    check_pairs_of_lanes();
#endif
    check_store2();
    check_load3();
    check_store3();
    check_transpose();
    for (size_t first = 0; first < 256; first++) check_pixels(first);
    for (size_t first = 0; first < 256; first++) check_gather(first);
    for (size_t first = 0; first < 256; first++) check_pixel_pairs(first);
  }
  kiln_guarded_release(&input_memory);
  kiln_guarded_release(&output_memory);
  return wrong_lanes;
}
