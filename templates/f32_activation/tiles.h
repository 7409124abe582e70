// Where the tiles of an f32_activate kernel lie, and what is done to each besides its function.

typedef struct {
  const float *input, *residual;
  float* output;
} tile_place;

// From one vector of a tile to the next, in floats.
typedef struct {
  size_t input, residual, output;
} tile_steps;

KILN_INLINE tile_place moved_along(tile_place at, size_t columns) {
  return (tile_place){at.input + columns, at.residual + columns, at.output + columns};
}

KILN_INLINE tile_place moved_down(tile_place at, tile_steps down, size_t rows) {
  return (tile_place){at.input + rows * down.input, at.residual + rows * down.residual,
                      at.output + rows * down.output};
}

// A copy of the arguments that no store can change, so that the compiler keeps it in registers.
typedef struct {
  tile_place origin;
  tile_steps down;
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
  if (plan.has_before) plan.before = *args->before;
  if (plan.has_after) plan.after = *args->after;
  plan.has_first_steps = plan.residual_first | plan.has_before;
  plan.has_last_steps = plan.residual_last | plan.has_after;
  return plan;
}

KILN_INLINE void add_residual(vf32* x, size_t count, const float* residual, size_t step,
                              bool partial, vtail tail) {
  KILN_UNROLLED
  for (size_t v = 0; v < count; v++) {
    x[v] = vf32_add(x[v], vf32_load_part(residual + v * step, partial, tail));
  }
}
