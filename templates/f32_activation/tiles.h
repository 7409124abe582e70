// Where the tiles of an f32_activate kernel lie, and what is done to each besides its function.
#include <kiln/simd/prefetch.h>

typedef struct {
  const float *input, *residual;
  float* output;
} tile_place;

// A distance in each tensor, in floats.
typedef struct {
  size_t input, residual, output;
} tile_steps;

KILN_INLINE tile_steps same_steps(size_t floats) { return (tile_steps){floats, floats, floats}; }

KILN_INLINE tile_steps doubled(tile_steps steps) {
  return (tile_steps){2 * steps.input, 2 * steps.residual, 2 * steps.output};
}

KILN_INLINE tile_place moved(tile_place at, tile_steps steps, size_t count) {
  return (tile_place){at.input + count * steps.input, at.residual + count * steps.residual,
                      at.output + count * steps.output};
}

// A tile's vectors come in pairs, so that it can be a row, a column, or two columns side by side.
typedef struct {
  tile_steps within_pair, between_pairs;
} tile_shape;

KILN_INLINE tile_place vector_of(tile_place at, tile_shape shape, size_t v) {
  return moved(moved(at, shape.between_pairs, v / 2), shape.within_pair, v % 2);
}

// How many of the `left` columns at the end of the rows go down together: one vector, or up to two.
// A partial vector is paired with a whole one wherever there is one.
KILN_INLINE size_t strip_width(size_t left) {
  const size_t pair = (size_t)2 * VF32_LANES;
  if (left <= pair) return left;
  return left < pair + VF32_LANES ? VF32_LANES : pair;
}

// A copy of the arguments that no store can change, so that the compiler keeps it in registers.
typedef struct {
  tile_place origin;
  tile_steps down;
  size_t rows_ahead;  // of the output to prefetch, or 0
  float alpha, beta;
  kiln_activation before, after;
  bool has_first_steps, residual_first, has_before;
  bool has_last_steps, has_after, residual_last;
} activation_plan;

KILN_INLINE activation_plan plan_activation(const kiln_f32_activate_kernel_args* args) {
  const bool adds = args->residual != NULL;
  activation_plan plan = {
      // A residual that is absent is never read, but NULL could not be moved along.
      .origin = {args->input, adds ? args->residual : args->input, args->output},
      .down = {args->input_stride, adds ? args->residual_stride : 0, args->output_stride},
      .alpha = args->alpha,
      .beta = args->beta,
      .residual_first = adds && !args->residual_last,
      .residual_last = adds && args->residual_last,
      .has_before = args->before != NULL,
      .has_after = args->after != NULL};
  if (args->output != args->input && args->rows > 1) {  // in place, the loads fetch it
    plan.rows_ahead = kiln_rows_ahead(args->length, args->output_stride);
  }
  if (plan.has_before) plan.before = *args->before;
  if (plan.has_after) plan.after = *args->after;
  plan.has_first_steps = plan.residual_first | plan.has_before;
  plan.has_last_steps = plan.residual_last | plan.has_after;
  return plan;
}
