// f32_attention has a query in each lane, so its softmax never crosses lanes, and it broadcasts the
// keys and values from where they lie. Its matrices are therefore transposed, and one tile wide:
//
//     scores[key][query]    =  key[key][i]       * queries[i][query]
//     totals[column][query] += value[key][column] * weights[key][query]
//
// This file has those products, and the transpositions on the way in and out.
#include <kiln/simd/tile.h>

enum { MOST_BAND_ROWS = 8 };  // of a tile, as in the manifest

// Constants: a tile is `rows` by `vectors`, of matrices that are `width` floats wide.
typedef struct {
  size_t rows, vectors, width;
} band_dims;

// Rows that a product fetches, a few with each tile: they lie too far apart for the hardware to.
typedef struct {
  uintptr_t address;
  size_t rows, stride, length;
} wanted_rows;

KILN_INLINE void fetch_rows(wanted_rows* wanted, size_t count) {
  for (; count != 0 && wanted->rows != 0; count--, wanted->rows--) {
    KILN_ROLLED
    for (size_t i = 0; i < wanted->length * sizeof(float); i += 64) {
      kiln_prefetch_far(wanted->address + i);
    }
    wanted->address += wanted->stride * sizeof(float);
  }
}

// c[row] = c[row] * decay + the sum over `depth` steps of a[row * down + step * across] * b[step]
typedef struct {
  const float* a;
  size_t rows, depth, down, across;
  const float* b;
  const float* decay;  // NULL to overwrite c
  float* c;            // is written in whole tiles
  wanted_rows* wanted;
} band_product;

KILN_INLINE void multiply_band_tile(const band_product* p, size_t row, const band_dims dims) {
  const float* a[MOST_BAND_ROWS];
  const float* next = p->a + row * p->down;
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows; i++) {  // rows past the end repeat the last
    a[i] = next;
    next = kiln_opaque_offset(next, row + i + 1 < p->rows ? p->down : 0);
  }
  vf32_row sums[MOST_BAND_ROWS];
  vf32_start_tile(sums, dims.rows, dims.vectors, NULL, false, vtail_first(VF32_LANES));
  const float *b = p->b, *end = b + p->depth * dims.width;
  const size_t across = p->across;
  size_t at = 0;
  KILN_ROLLED
  do {
    KILN_OPAQUE(at);  // one index for all rows
    vf32_row lanes;
    KILN_UNROLLED
    for (size_t v = 0; v < dims.vectors; v++) lanes[v] = vf32_load(b + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      const vf32 factor = vf32_splat(a[i][at]);
      KILN_UNROLLED
      for (size_t v = 0; v < dims.vectors; v++) {
        sums[i][v] = vf32_accumulate(factor, lanes[v], sums[i][v]);
      }
    }
    at += across;
  } while ((b += dims.width) != end);

  float* c = p->c + row * dims.width;
  const float* decays = p->decay;
  KILN_UNROLLED
  for (size_t v = 0; v < dims.vectors; v++) {
    if (decays == NULL) continue;
    const vf32 decay = vf32_load(decays + v * VF32_LANES);
    KILN_UNROLLED
    for (size_t i = 0; i < dims.rows; i++) {
      const vf32 earlier = vf32_load(c + i * dims.width + v * VF32_LANES);
      sums[i][v] = vf32_accumulate(earlier, decay, sums[i][v]);
    }
  }
  KILN_UNROLLED
  for (size_t i = 0; i < dims.rows * dims.vectors; i++) {
    const size_t down = i / dims.vectors, v = i % dims.vectors;
    vf32_store(c + down * dims.width + v * VF32_LANES, sums[down][v]);
  }
}

KILN_INLINE void multiply_band(const band_product* p, const band_dims dims) {
  for (size_t row = 0; row < p->rows; row += dims.rows) {
    fetch_rows(p->wanted, 4);
    multiply_band_tile(p, row, dims);
  }
}

// ---- Transposing

KILN_INLINE bool is_whole_square(size_t rows, size_t length) {
  return VF32_LANES == 1 || (rows == VF32_LANES && length == VF32_LANES);
}

// Unless the square at `first` is whole, points it at a copy with zeros for what it lacks.
KILN_INLINE void pad_square(vf32* copy, const float** first, size_t* stride, size_t rows,
                            size_t length) {
  if (is_whole_square(rows, length)) return;
  KILN_ROLLED
  for (size_t i = 0; i < VF32_LANES; i++) {
    copy[i] = i < rows ? vf32_load_tail(*first + i * *stride, vtail_first(length)) : vf32_zero();
  }
  *first = (const float*)copy, *stride = VF32_LANES;
}

// The columns of up to a square of floats.
KILN_NOINLINE void load_square(vf32* columns, const float* first, size_t stride, size_t rows,
                               size_t length) {
  vf32 square[VF32_LANES];
  pad_square(columns, &first, &stride, rows, length);
  vf32_load_transposed(first, stride, square);
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++) columns[i] = square[i];
}

// The same of bytes.
KILN_INLINE void load_square_of_bytes(vf32* columns, const uint8_t* first, size_t stride,
                                      size_t rows, size_t length) {
  for (size_t i = 0; i < rows; i++) {
    uint8_t bytes[VF32_LANES] = {0};
    const uint8_t* row = first + i * stride;
    columns[i] = vf32_load_u8(length >= VF32_LANES ? row : memcpy(bytes, row, length));
  }
  load_square(columns, (const float*)columns, VF32_LANES, rows, VF32_LANES);
}

KILN_INLINE void store_square(float* first, size_t stride, const vf32* square) {
  KILN_UNROLLED
  for (size_t i = 0; i < VF32_LANES; i++, first = kiln_opaque_offset(first, stride)) {
    vf32_store(first, square[i]);
  }
}

// Starts the state of the queries from `lane` on, but for the totals, which the first keys replace.
// Here and below, a whole square stays in registers.
KILN_INLINE void start_lanes(const kiln_f32_attention_kernel_args* given, size_t lane,
                             size_t width) {
  const kiln_f32_attention_kernel_args args = *given;  // which no store can change
  const size_t rows = kiln_smaller(args.queries - lane, VF32_LANES);
  for (size_t first = 0; first < args.head_size; first += VF32_LANES) {
    const size_t length = kiln_smaller(args.head_size - first, VF32_LANES);
    const float* row = args.query + lane * args.query_stride + first;
    size_t stride = args.query_stride;
    vf32 padded[VF32_LANES], square[VF32_LANES];
    pad_square(padded, &row, &stride, rows, length);
    KILN_UNROLLED
    for (size_t i = 0; i < VF32_LANES; i++, row = kiln_opaque_offset(row, stride)) {
      square[i] = vf32_mul(vf32_load(row), vf32_splat(args.scale));
    }
    vf32_transpose(square);
    store_square(args.scaled_queries + first * width + lane, width, square);
  }
  vf32_store(args.largest + lane, vf32_splat(-INFINITY));
  vf32_store(args.sum + lane, vf32_zero());
}

// Writes their output.
KILN_INLINE void finish_lanes(const kiln_f32_attention_kernel_args* given, size_t lane,
                              size_t width) {
  const kiln_f32_attention_kernel_args args = *given;  // which no store can change
  const size_t rows = kiln_smaller(args.queries - lane, VF32_LANES);
  const vf32 sum = vf32_load(args.sum + lane), one = vf32_splat(1);
  const vmask is_empty = vf32_equal(sum, vf32_zero());
  const vf32 factor = vf32_div(one, vf32_select(is_empty, one, sum));
  for (size_t first = 0; first < args.value_size; first += VF32_LANES) {
    vf32 square[VF32_LANES];
    KILN_UNROLLED
    for (size_t i = 0; i < VF32_LANES; i++) {
      const vf32 total = vf32_load(args.totals + (first + i) * width + lane);
      square[i] = vf32_select(is_empty, vf32_splat(args.empty), vf32_mul(total, factor));
    }
    vf32_transpose(square);
    const size_t length = kiln_smaller(args.value_size - first, VF32_LANES);
    float* output = args.output + lane * args.output_stride + first;
    float part[VF32_LANES * VF32_LANES];
    const bool is_whole = is_whole_square(rows, length);
    store_square(is_whole ? output : part, is_whole ? args.output_stride : VF32_LANES, square);
    for (size_t i = 0; !is_whole && i < rows; i++) {
      vf32_store_part(output + i * args.output_stride, vf32_load(part + i * VF32_LANES),
                      length < VF32_LANES, vtail_first(length));
    }
  }
}
