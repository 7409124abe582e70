// Conversions between float32 and the floats of 16 bits.
#ifndef KILN_CONVERT_H
#define KILN_CONVERT_H

#include <kiln/types.h>

// Widening is exact. Narrowing rounds to the nearest, and from a tie to even, in any floating-point
// mode; what rounds beyond the largest value becomes infinity. Both keep subnormal numbers and the
// sign of zero, and NaN stays NaN. But for the payload of a NaN, every ISA gives the same bits.
typedef struct {
  size_t size;
  kiln_type input_type, output_type;  // one is KILN_F32, and the other KILN_BF16 or KILN_F16
  size_t count;                       // 0 is a no-op
  const void* input;
  void* output;  // may not overlap input
  const kiln_threads* threads;
} kiln_convert_args;

// Allocates nothing.
KILN_API kiln_status kiln_convert(const kiln_table* table, const kiln_convert_args* args);

#endif  // KILN_CONVERT_H
