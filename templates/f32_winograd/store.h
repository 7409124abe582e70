#include <kiln/simd/tile.h>

// Adds the residual to one vector of the output transform, clamps it and stores it at output[at].
KILN_INLINE void store_output(const kiln_f32_winograd_output_kernel_args* args, size_t at, vf32 sum,
                              const bool partial, vtail tail) {
  vf32_finish(sum,
              (vf32_epilogue){.output = args->output,
                              .residual = args->residual,
                              .clamp = &args->clamp,
                              .partial = partial,
                              .tail = tail},
              at);
}
