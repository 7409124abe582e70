// Every primitive of kiln/simd/i8.h, over one ISA's header, against its scalar meaning.
#include <stdio.h>

#include ISA_HEADER
// The ISA's header must come first.
#include <kiln/simd/i8.h>

#include "harness/guarded.h"

enum { LANES = VF32_LANES, BYTES = VI8_BYTES };

static int wrong_lanes;

static void expect(const char* what, size_t lane, double got, double expected) {
  if (got == expected) return;
  if (wrong_lanes++ < 20) printf("%s: lane %zu is %.10g, not %.10g\n", what, lane, got, expected);
}

// `meaning` gives lane i.
#define EXPECT_LANES(type, store, vector, meaning)                                         \
  do {                                                                                     \
    type got[BYTES / sizeof(type)];                                                        \
    store(got, vector);                                                                    \
    for (size_t i = 0; i < BYTES / sizeof(type); i++) expect(#vector, i, got[i], meaning); \
  } while (0)
#define EXPECT_INTEGERS(vector, meaning) EXPECT_LANES(int32_t, vi32_store, vector, meaning)
#define EXPECT_BYTES(vector, meaning) EXPECT_LANES(uint8_t, vi8_store, vector, meaning)

static double within(double x, double low, double high) {
  return x < low ? low : x > high ? high : x;
}

static void check_integers(const int32_t* a, const int32_t* b) {
  const vi32 va = vi32_load(a), vb = vi32_load(b);
  EXPECT_INTEGERS(vi32_splat(a[0]), a[0]);
  EXPECT_INTEGERS(vi32_add(va, vb), (int32_t)((int64_t)a[i] + b[i]));
  EXPECT_INTEGERS(vi32_sub(va, vb), (int32_t)((int64_t)a[i] - b[i]));
  EXPECT_LANES(float, vf32_store, vi32_to_f32(va), (float)a[i]);
}

static void check_narrowing(const int32_t* a) {
  vi32 four[4];
  for (size_t v = 0; v < 4; v++) four[v] = vi32_load(a + v * LANES);
  EXPECT_LANES(int8_t, vi8_store, vi8_narrow_i8(four), within(a[i], -128, 127));
  EXPECT_LANES(uint8_t, vi8_store, vi8_narrow_u8(four), within(a[i], 0, 255));
  EXPECT_LANES(uint8_t, vi8_store, vi8_finish(four, vi8_whole_range(KILN_U8, 255)),
               within(a[i] + 255.0, 0, 255));
  EXPECT_LANES(int8_t, vi8_store, vi8_finish(four, vi8_range_of(-3, -100, 90)),
               within(a[i] - 3.0, -100, 90));
  EXPECT_LANES(int8_t, vi8_store, vi8_finish(four, vi8_range_of(-128, 5, 127)),
               within(a[i] - 128.0, 5, 127));
}

static void check_awkward_integers(void) {
  static const int32_t awkward[] = {0,     1,        -1,        127,       128,    -128,
                                    -129,  255,      256,       77,        -32769, 32768,
                                    65541, 16777217, INT32_MAX, INT32_MIN, -5};
  enum { AWKWARD = sizeof awkward / sizeof *awkward };
  int32_t cycle[AWKWARD + BYTES];
  for (size_t i = 0; i < AWKWARD + BYTES; i++) cycle[i] = awkward[i % AWKWARD];
  for (size_t a = 0; a < AWKWARD; a++) {
    for (size_t b = 0; b < AWKWARD; b++) check_integers(cycle + a, cycle + b);
    check_narrowing(cycle + a);
  }
}

static void check_rounding(void) {
  static const float awkward[] = {0.5f,        1.5f,     2.5f,       -0.5f,       -1.5f,  -2.5f,
                                  0.49999997f, -0.7f,    4194303.5f, -4194302.5f, 254.5f, 3e9f,
                                  -3e9f,       INFINITY, -INFINITY,  NAN,         -255.5f};
  enum { AWKWARD = sizeof awkward / sizeof *awkward };
  for (size_t first = 0; first < AWKWARD; first++) {
    float any[LANES], small[LANES];
    for (size_t i = 0; i < LANES; i++) {
      any[i] = awkward[(first + i) % AWKWARD];
      small[i] = fabsf(any[i]) <= 0x1p22f ? any[i] : 0;
    }
    EXPECT_INTEGERS(vi32_round(vf32_load(small)), rintf(small[i]));
    EXPECT_INTEGERS(vi32_quantise(vf32_load(any), vi32_splat(3)),
                    isnan(any[i]) ? 3 : within(rintf(any[i]), -512, 512) + 3);
  }
}

// The bytes end at an unmapped page.
static void check_widening(uint8_t* bytes, size_t first) {
  for (size_t i = 0; i < LANES; i++) bytes[i] = (uint8_t)(first + 37 * i);
  EXPECT_INTEGERS(vi32_load_u8(bytes), bytes[i]);
  EXPECT_INTEGERS(vi32_load_i8((const int8_t*)bytes), (int8_t)bytes[i]);
  EXPECT_LANES(float, vf32_store,
               vi32_dequantise(vi32_load_u8(bytes), vi32_splat(100), vf32_splat(0.1f)),
               (float)((bytes[i] - 100) * (double)0.1f));
}

static void check_bytes(const uint8_t* a, const uint8_t* b) {
  const vi8 va = vi8_load(a), vb = vi8_load(b);
  EXPECT_BYTES(vi8_splat(a[0]), a[0]);
  EXPECT_BYTES(vi8_add(va, vb), (uint8_t)(a[i] + b[i]));
  EXPECT_BYTES(vi8_xor(va, vb), a[i] ^ b[i]);
  EXPECT_BYTES(vi8_max_u8(va, vb), a[i] > b[i] ? a[i] : b[i]);
  EXPECT_BYTES(vi8_min_u8(va, vb), a[i] < b[i] ? a[i] : b[i]);
  EXPECT_BYTES(vi8_load_pair(va, 0, b, b + LANES), i % 4 < 2 ? b[i % 2 * LANES + i / 4] : a[i]);
  EXPECT_BYTES(vi8_load_pair(va, 1, b, b + LANES), i % 4 < 2 ? a[i] : b[i % 2 * LANES + i / 4]);
  EXPECT_LANES(int16_t, vi8_store, vi16_load_pair(a, b, false), (uint8_t)(i % 2 ? b : a)[i / 2]);
  EXPECT_LANES(int16_t, vi8_store, vi16_load_pair(a, b, true), (int8_t)(i % 2 ? b : a)[i / 2]);
  vi32 wide[4];
  vi8_widen_u8(va, wide);
  for (size_t v = 0; v < 4; v++) EXPECT_INTEGERS(wide[v], a[v * LANES + i]);
  uint8_t copy[BYTES];
  KILN_UNROLLED
  for (size_t quarter = 0; quarter < 4; quarter++)
    vi8_store_quarter(copy + (3 - quarter) * LANES, va, quarter);
  EXPECT_BYTES(vi8_load(copy), (uint8_t)a[(3 - i / LANES) * LANES + i % LANES]);
  vi8_store(copy, va);
  expect("vi8_same", 0, vi8_same(va, vi8_load(copy)), true);
  copy[a[0] % BYTES] ^= 1;
  expect("vi8_same", a[0] % BYTES, vi8_same(va, vi8_load(copy)), false);
#ifdef vi8_lookup
  EXPECT_BYTES(vi8_lookup(b, va), b[a[i]]);
#endif
}

// The bytes end at an unmapped page.
static void check_tail(uint8_t* tail, size_t count, const uint8_t* values) {
  vi8_store_part(tail, vi8_load(values), count);
  EXPECT_BYTES(vi8_load_part(tail, count), i < count ? values[i] : 0);
}

#define EXPECT_SHORTS(vector, meaning) EXPECT_LANES(int16_t, vi8_store, vector, meaning)

static void check_shorts(const uint8_t* bytes, const uint8_t* more) {
  int16_t a[2 * LANES], b[2 * LANES];
  int32_t sums[LANES];
  memcpy(a, bytes, BYTES);
  memcpy(b, more, BYTES);
  memcpy(sums, more + 1, BYTES);
  const vi8 va = vi8_load(a), vb = vi8_load(b);
  const vi32 sum = vi32_load(sums);
  EXPECT_SHORTS(vi16_load_u8(bytes), bytes[i]);
  EXPECT_SHORTS(vi16_load_i8(bytes), (int8_t)bytes[i]);
  EXPECT_SHORTS(vi16_splat(a[0]), a[0]);
  EXPECT_SHORTS(vi16_add(va, vb), (int16_t)(a[i] + b[i]));
  EXPECT_SHORTS(vi16_sub(va, vb), (int16_t)(a[i] - b[i]));
  EXPECT_INTEGERS(vi32_shift_right(sum, 2), sums[i] >> 2);
  EXPECT_BYTES(vword_spread(vword_load(bytes)), bytes[i % 4]);
#define DOT(x, y, j) ((int64_t)(x)[j] * (y)[j] + (int64_t)(x)[(j) + 1] * (y)[(j) + 1])
  EXPECT_INTEGERS(vi32_dot2(sum, va, vb), (int32_t)(sums[i] + DOT(a, b, 2 * i)));
  EXPECT_INTEGERS(vi32_dot2_word(sum, vword_load(a), vb),
                  (int32_t)(sums[i] + DOT(a, b + 2 * i, 0)));
#ifdef vi32x4_add_multiple
  int16_t row[4 * VF32_LANES];
  int32_t starts[4 * VF32_LANES];
  memcpy(row, a, BYTES);
  memcpy(row + BYTES / 2, b, BYTES);
  for (size_t i = 0; i < BYTES; i++) starts[i] = sums[i / 4];
  vi32 parts[4];
  vi32x4_split(vi32x4_add_multiple(vi32x4_load(starts), b[0], row), parts, 4);
  for (size_t at = 0; at < BYTES; at += VF32_LANES) {
    EXPECT_INTEGERS(parts[at / VF32_LANES],
                    (int32_t)(starts[at + i] + (int64_t)b[0] * row[at + i]));
  }
#endif
  const int8_t *s = (const int8_t*)bytes, *t = (const int8_t*)more;
  EXPECT_INTEGERS(vi32_dot4_signed(sum, va, vb),
                  (int32_t)(sums[i] + DOT(s, t, 4 * i) + DOT(s, t, 4 * i + 2)));
  EXPECT_INTEGERS(vi32_dot4_signed_word(sum, vword_load(s), vb),
                  (int32_t)(sums[i] + DOT(s, t + 4 * i, 0) + DOT(s, t + 4 * i, 2)));
  int8_t small[BYTES];
  for (size_t i = 0; i < BYTES; i++) small[i] = (int8_t)within(t[i], -64, 64);
  EXPECT_INTEGERS(vi32_dot4_small(sum, va, vi8_load(small)),
                  (int32_t)(sums[i] + DOT(bytes, small, 4 * i) + DOT(bytes, small, 4 * i + 2)));
#undef DOT
}

static double dot4(const uint8_t* u, const int8_t* s) {
  return u[0] * s[0] + u[1] * s[1] + u[2] * s[2] + u[3] * s[3];
}

// With a step of 0, neighbouring products are all large at once, and would saturate in 16 bits.
static void check_dot_product(size_t first, size_t step) {
  uint8_t u[BYTES];
  int8_t s[BYTES];
  for (size_t i = 0; i < BYTES; i++) {
    u[i] = (uint8_t)(255 - step * i * i);
    s[i] = (int8_t)(first + step * i);
  }
  EXPECT_INTEGERS(vi32_dot4(vi32_splat(-70000), vi8_load(u), vi8_load(s)),
                  dot4(u + 4 * i, s + 4 * i) - 70000);
}

#ifdef vi32_mmla
// Two rows times four columns, by way of two squares.
static void check_matrix_products(const uint8_t* a, const uint8_t* b, bool is_signed) {
  const uint8_t* rows[] = {a, a + 19};
  const int8_t* columns = (const int8_t*)b;
  const vi8 pair = neon_load_rows(rows[0], rows[1]);
  vi32 sums[] = {vi32_splat(-70000), vi32_splat(70000)};
  vi32_swap_squares(&sums[0], &sums[1]);
  for (size_t j = 0; j < 2; j++) {
    const vi8 two = vi8_load(columns + j * BYTES);
    sums[j] = is_signed ? vi32_mmla_signed(sums[j], pair, two) : vi32_mmla(sums[j], pair, two);
  }
  vi32_swap_squares(&sums[0], &sums[1]);
  for (size_t row = 0; row < 2; row++) {
    int products[LANES] = {0};
    for (size_t i = 0; i < 8 * LANES; i++) {
      products[i / 8] += (is_signed ? (int8_t)rows[row][i % 8] : rows[row][i % 8]) * columns[i];
    }
    EXPECT_INTEGERS(sums[row], products[i] + (row == 0 ? -70000 : 70000));
  }
}
#endif

#ifdef vf32_mmla_bf16
// Small integers are exact. In the last lane, 2^24 + 1 must round to odd.
static void check_bf16_matrix_product(void) {
  enum { ONE = 0x3F80, TWO = 0x4000, THREE = 0x4040, MINUS_FOUR = 0xC080 };
  const uint16_t rows[2][4] = {{ONE, TWO, THREE, MINUS_FOUR}, {ONE, 0, 0, 0}};
  const uint16_t columns[2][4] = {{TWO, THREE, ONE, ONE}, {ONE, 0, TWO, THREE}};
  const float sums[] = {10, 20, 30, 0x1p24f}, expected[] = {17, 15, 32, 0x1p24f + 2};
  EXPECT_LANES(float, vf32_store,
               vf32_mmla_bf16(vf32_load(sums), neon_load_rows(rows[0], rows[1]), vi8_load(columns)),
               expected[i]);
}
#endif

int count_wrong_integer_lanes(void) {
  check_awkward_integers();
  check_rounding();
  kiln_guarded memory = {0};
  uint8_t shuffled[512];  // any 256 in a row differ
  for (size_t i = 0; i < 512; i++) shuffled[i] = (uint8_t)(i * (2 * i + 1) + 90);
  for (size_t count = 1; count <= BYTES; count++)
    check_tail(kiln_guarded_take(&memory, count, true), count, shuffled);
  for (size_t first = 0; first < 256; first++) {
    check_bytes(shuffled + first, shuffled + 255 - first);
    check_shorts(shuffled + first, shuffled + 255 - first);
    check_widening(kiln_guarded_take(&memory, LANES, true), first);
    check_dot_product(first, 0);
    check_dot_product(first, 29);
#ifdef vi32_mmla
    check_matrix_products(shuffled + first, shuffled + 255 - first, false);
    check_matrix_products(shuffled + first, shuffled + 255 - first, true);
#endif
  }
#ifdef vf32_mmla_bf16
  check_bf16_matrix_product();
#endif
  kiln_guarded_release(&memory);
  return wrong_lanes;
}
