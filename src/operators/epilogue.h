// What follows an operator's own arithmetic: a residual, and activations.
//
// The kernel that makes a block of the output does what it can of this in its registers: it adds a
// residual that has the output's stride, and clamps. The rest is a second pass over the block,
// which is still in the cache:
//
//   args.residual = kiln_epilogue_residual(epilogue, &block);
//   args.clamp = kiln_epilogue_clamp(epilogue, &block);
//   kernel->run(&args);
//   kiln_epilogue_finish(epilogue, &block);
#ifndef KILN_OPERATORS_EPILOGUE_H
#define KILN_OPERATORS_EPILOGUE_H

#include <kiln/elementwise.h>
#include <kiln/kernels.h>

#include "operators/passes.h"

// With only its clamp set, it is a valid epilogue for blocks whose residual the kernel can add.
typedef struct {
  kiln_clamp clamp;  // the first activation if that is a clamp, and otherwise unbounded
  kiln_passes rest;  // the activations after that clamp
  bool residual_last;
  const kiln_f32_binary_kernel* add;
} kiln_epilogue;

// Checks the activations, and chooses their kernels. It keeps no pointer to either argument.
kiln_status kiln_epilogue_prepare(kiln_epilogue* epilogue, const kiln_table* table,
                                  kiln_activations activations, bool residual_last);

// A matrix of outputs. Its residual is optional, and may be the output itself only if the kernel
// gets it.
typedef struct {
  size_t rows, length;
  float* output;
  const float* residual;
  size_t output_stride, residual_stride;
} kiln_block;

// What the kernel that makes the block must add, or NULL, and then clamp to.
const float* kiln_epilogue_residual(const kiln_epilogue* epilogue, const kiln_block* block);
kiln_clamp kiln_epilogue_clamp(const kiln_epilogue* epilogue, const kiln_block* block);

// Whether the kernel leaves anything to finish, so that blocks should be small enough for the
// cache.
bool kiln_epilogue_has_pass(const kiln_epilogue* epilogue, const kiln_block* block);

void kiln_epilogue_finish(const kiln_epilogue* epilogue, const kiln_block* block);

#endif  // KILN_OPERATORS_EPILOGUE_H
