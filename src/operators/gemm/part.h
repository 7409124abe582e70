// The part of an output of floats that one of the driver's blocks makes.
#ifndef KILN_OPERATORS_GEMM_PART_H
#define KILN_OPERATORS_GEMM_PART_H

#include "operators/epilogue.h"
#include "operators/gemm/driver.h"

static inline kiln_block kiln_gemm_part(kiln_block whole, const kiln_gemm_block* block) {
  kiln_block part = whole;
  part.rows = block->rows.count;
  part.length = block->columns.count;
  part.output += block->rows.first * whole.output_stride + block->columns.first;
  if (whole.residual != NULL) {
    part.residual += block->rows.first * whole.residual_stride + block->columns.first;
  }
  return part;
}

#endif  // KILN_OPERATORS_GEMM_PART_H
