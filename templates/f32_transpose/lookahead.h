// A transposition has more rows in flight than a CPU's own prefetching can follow.
#include <kiln/simd/prefetch.h>

typedef struct {
  size_t input, output;  // floats from a block to the one that is prefetched; 0 is none
  size_t aligning_rows;  // of a first, short band, after which stores fill whole lines of the cache
} lookahead;

KILN_INLINE lookahead plan_lookahead(const kiln_f32_transpose_kernel_args* args, size_t band) {
  const size_t line = 16, cached = 1 << 17;  // floats
  // The strides tell whether this is a piece of a matrix too large to be in the cache.
  const size_t reach = args->rows * args->input_stride + args->columns * args->output_stride;
  if (VF32_LANES == 1 || reach <= cached) return (lookahead){0};
  if (args->input_stride >= args->output_stride) {  // as to NHWC: the next columns of this band
    return args->columns >= 2 * line ? (lookahead){line, VF32_LANES * args->output_stride}
                                     : (lookahead){0};
  }
  const bool aligns = args->output_stride % line == 0;
  return (lookahead){band * args->input_stride, band,  // as to NCHW: the next band
                     aligns ? (0 - (uintptr_t)args->output) / sizeof(float) % line : 0};
}
