// A tile of sums in registers, and the two ends that most kernels give it: the bias that it starts
// from, and the residual, clamp and stores that finish it. Include an ISA's header first.
//
//   vf32_row c[ROWS];
//   vf32_start_tile(c, ROWS, VECTORS, bias, false, tail);
//   ...add products to c[i][v], in KILN_UNROLLED loops...
//   vf32_finish_tile(c, ROWS, VECTORS, (vf32_epilogue){.output = output, ...}, offset);
//
// `rows` and `vectors` must be constants after inlining. Every loop over them is then unrolled, and
// each c[i][v] that is used becomes a register.
#ifndef KILN_SIMD_TILE_H
#define KILN_SIMD_TILE_H

#include <kiln/base.h>
#include <kiln/simd/attributes.h>

typedef vf32 vf32_row[8];  // a tile uses the first `vectors` of these

// Starts every row from `bias`, or from zero if that is NULL. With `partial`, see vf32_epilogue.
KILN_INLINE void vf32_start_tile(vf32_row* c, const size_t rows, const size_t vectors,
                                 const float* bias, const bool partial, vtail tail) {
  KILN_UNROLLED
  for (size_t v = 0; v < vectors; v++) {
    const bool cut = partial && v + 1 == vectors;
    const vf32 start = bias ? vf32_load_part(bias + v * VF32_LANES, cut, tail) : vf32_zero();
    KILN_UNROLLED
    for (size_t i = 0; i < rows; i++) c[i][v] = start;
  }
}

// Where tiles go. Fields that are left out mean no residual, both bounds and whole vectors.
typedef struct {
  float* output;
  const float* residual;  // optional; it may equal the output
  size_t stride;          // floats from row to row, in both
  const kiln_clamp* clamp;
  bool skip_min, skip_max;  // a bound that is infinite need cost no instructions
  bool partial;             // the last vector of each row has only the lanes of `tail`
  vtail tail;
} vf32_epilogue;

// output = clamp(c + residual), where the tile starts `offset` floats into both.
KILN_INLINE void vf32_finish_tile(vf32_row* c, const size_t rows, const size_t vectors,
                                  const vf32_epilogue to, size_t offset) {
  if (!KILN_LIKELY(to.residual == NULL)) {
    const float* residual = to.residual + offset;
    KILN_UNROLLED
    for (size_t i = 0; i < rows; i++, residual = kiln_opaque_offset(residual, to.stride)) {
      KILN_UNROLLED
      for (size_t v = 0; v < vectors; v++) {
        const bool cut = to.partial && v + 1 == vectors;
        c[i][v] = vf32_add(c[i][v], vf32_load_part(residual + v * VF32_LANES, cut, to.tail));
      }
    }
  }
  if (!to.skip_min) {
    const vf32 low = vf32_splat(to.clamp->min);
    KILN_UNROLLED
    for (size_t i = 0; i < rows; i++) {
      KILN_UNROLLED
      for (size_t v = 0; v < vectors; v++) c[i][v] = vf32_at_least(c[i][v], low);
    }
  }
  if (!to.skip_max) {
    const vf32 high = vf32_splat(to.clamp->max);
    KILN_UNROLLED
    for (size_t i = 0; i < rows; i++) {
      KILN_UNROLLED
      for (size_t v = 0; v < vectors; v++) c[i][v] = vf32_at_most(c[i][v], high);
    }
  }
  float* output = to.output + offset;
  KILN_UNROLLED
  for (size_t i = 0; i < rows; i++, output = kiln_opaque_offset(output, to.stride)) {
    KILN_UNROLLED
    for (size_t v = 0; v < vectors; v++) {
      vf32_store_part(output + v * VF32_LANES, c[i][v], to.partial && v + 1 == vectors, to.tail);
    }
  }
}

// The same for a single vector.
KILN_INLINE void vf32_finish(vf32 sum, const vf32_epilogue to, size_t offset) {
  vf32_row c[1];
  c[0][0] = sum;
  vf32_finish_tile(c, 1, 1, to, offset);
}

// vf32_fma_lane, for a lane that becomes a constant only when its loop is unrolled.
KILN_INLINE vf32 vf32_fma_lane_at(vf32 a, vquad quad, const size_t lane, vf32 c) {
  if (lane == 0) return vf32_fma_lane(a, quad, 0, c);
  if (lane == 1) return vf32_fma_lane(a, quad, 1, c);
  return lane == 2 ? vf32_fma_lane(a, quad, 2, c) : vf32_fma_lane(a, quad, 3, c);
}

#endif  // KILN_SIMD_TILE_H
