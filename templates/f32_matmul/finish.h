// The end of a sum, which both f32_matmul kernels share.

// Adds the bias and the residual to the sums of output[row][column...], clamps and stores them.
KILN_INLINE void finish_sums(const kiln_f32_matmul_kernel_args* args, size_t row, size_t column,
                             vf32 sums) {
  const bool partial = args->n - column < VF32_LANES;
  const vtail tail = vtail_first(kiln_smaller(args->n - column, VF32_LANES));
  const size_t at = row * args->output_stride + column;
  if (args->bias) sums = vf32_add(sums, vf32_load_part(args->bias + column, partial, tail));
  if (args->residual) sums = vf32_add(sums, vf32_load_part(args->residual + at, partial, tail));
  sums = vf32_clamp(sums, vf32_splat(args->clamp.min), vf32_splat(args->clamp.max));
  vf32_store_part(args->output + at, sums, partial, tail);
}
