// The packed weights. A panel has a record for each block of k: lanes of nibbles, and then its
// terms. A lane is eight steps of k for one column:
//
//     byte         0     1     2     3
//     low half     w0    w1    w2    w3      meets the word a0 a1 a2 a3
//     high half    w4    w5    w6    w7      meets the word a4 a5 a6 a7
#ifndef KILN_I4_GEMM_RECORDS_H
#define KILN_I4_GEMM_RECORDS_H

#include <kiln/simd/i4.h>
#include <kiln/simd/tile.h>

enum {
  MOST_ROWS = 6,  // these three are as in the manifest
  MOST_VECTORS = 4,
  MOST_BLOCK = 256,
  LANE_STEPS = 8,
  USUAL_ZERO_POINT = 8,
  FETCH_DISTANCE = 4096,  // bytes of weights that are on their way from memory
};

// Constants, from which the compiler makes each tile.
typedef struct {
  kiln_type type;  // of a
  size_t rows, vectors;
  bool unpacked;  // its weights were unpacked beforehand: see panels.h
} tile_dims;

// What follows the nibbles of a record.
typedef struct {
  const float* scales;
  const uint8_t* zero_points;  // NULL if they are the usual one
} block_terms;

KILN_INLINE block_terms terms_of(const kiln_i4_gemm_kernel_args* args, tile_dims dims,
                                 const char* record) {
  const size_t width = dims.vectors * VF32_LANES;
  const float* scales = (const float*)(record + args->block / 2 * width);
  return (block_terms){scales, args->has_zero_points ? (const uint8_t*)(scales + width) : NULL};
}

// Of the weights of eight steps, as a tile reads them.
KILN_INLINE size_t lane_bytes(tile_dims dims) {
#ifdef vi32x4_add_multiple
  const size_t integer_bytes = sizeof(int16_t);
#else
  const size_t integer_bytes = 1;
#endif
  const size_t weight_bytes = dims.type == KILN_I8 ? integer_bytes : sizeof(float);
  return dims.vectors * VF32_LANES * (dims.unpacked ? LANE_STEPS * weight_bytes : LANE_STEPS / 2);
}

KILN_INLINE void fetch_ahead(tile_dims dims, const char* nibbles) {
  const size_t bytes = dims.unpacked ? 0 : lane_bytes(dims);
  KILN_UNROLLED
  for (size_t i = 0; i < bytes; i += 64) {
    kiln_prefetch((uintptr_t)nibbles + FETCH_DISTANCE + i);
  }
}

KILN_INLINE void add_to_total(float* totals, size_t index, vf32 sum, vf32 scale) {
  float* total = totals + index * VF32_LANES;
  vf32_store(total, vf32_fma(sum, scale, vf32_load(total)));
}

#endif  // KILN_I4_GEMM_RECORDS_H
