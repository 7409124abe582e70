// The end of a sum, which both f32_matmul kernels share.
#include <kiln/simd/folds.h>
#include <kiln/simd/tile.h>

// Adds the bias and the residual to the sums of output[row][column...], clamps and stores them.
KILN_INLINE void finish_sums(const kiln_f32_matmul_kernel_args* args, size_t row, size_t column,
                             vf32 sums) {
  const bool partial = args->n - column < VF32_LANES;
  const vtail tail = vtail_first(kiln_smaller(args->n - column, VF32_LANES));
  if (args->bias) sums = vf32_add(sums, vf32_load_part(args->bias + column, partial, tail));
  const vf32_epilogue to = {.output = args->output,
                            .residual = args->residual,
                            .clamp = &args->clamp,
                            .partial = partial,
                            .tail = tail};
  vf32_finish(sums, to, row * args->output_stride + column);
}
