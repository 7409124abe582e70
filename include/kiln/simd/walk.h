// A walk over the lines of input, rows or columns, that the windows of one tile cover. For four
// outputs of a window of 3 at a stride of 1:
//
//   line j      0   1   2   3   4   5      span = 6
//   output 0    x   x   x
//   output 1        x   x   x
//   output 2            x   x   x
//   output 3                x   x   x
//               ?   ^               ?      half = 1
//
// Padding is at most half a window, so only the first and last `half` lines (?) need a test. Line
// `half` (^) always exists, and the walk is anchored there.
#ifndef KILN_SIMD_WALK_H
#define KILN_SIMD_WALK_H

#include <kiln/simd/attributes.h>

typedef struct {
  const float* anchor;   // line `half`, to begin with
  size_t stride;         // floats from line to line
  size_t span, half;     // constants
  size_t before, after;  // how many lines at either end are padding
} kiln_walk;

// For a constant j, this is a constant too except near the ends.
KILN_INLINE bool kiln_walk_has(const kiln_walk* walk, const size_t j) {
  if (j < walk->half) return walk->before <= j;
  return j == walk->half || j + walk->half < walk->span || walk->after < walk->span - j;
}

// The address of line j. Call it for every j in turn, padding included, from an unrolled loop.
// The anchor moves at every third line, and one x86 address reaches the two lines after it. So the
// walk takes two registers, where the compiler would spend one on each line.
KILN_INLINE const float* kiln_walk_to(kiln_walk* walk, const size_t j) {
  if (j < walk->half) return walk->anchor - (walk->half - j) * walk->stride;
  const size_t past = (j - walk->half) % 3;
  if (j > walk->half && past == 0)
    walk->anchor = kiln_opaque_offset(walk->anchor, 3 * walk->stride);
  return walk->anchor + past * walk->stride;
}

// The output whose window has line j under its tap number `tap`, so that j = output * stride + tap.
// It may lie past the end of the tile; if there is none at all, it is SIZE_MAX. With a stride of 2:
//
//   line j             0   1   2   3   4
//   taps of output 0   0   1   2
//   taps of output 1           0   1   2
KILN_INLINE size_t kiln_walk_output(const size_t j, const size_t tap, const size_t stride) {
  return j >= tap && (j - tap) % stride == 0 ? (j - tap) / stride : SIZE_MAX;
}

#endif  // KILN_SIMD_WALK_H
