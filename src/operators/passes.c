#include "operators/passes.h"

#include <math.h>

#include "support/checks.h"

enum { TYPICAL_LENGTH = 4096 };

// The rule that the step's parameters break, or NULL. A parameter that the function does not use is
// refused, because the caller expects it to have an effect.
static const char* broken_rule(kiln_activation step) {
  switch (step.op) {
    case KILN_CLAMP:
      return step.alpha <= step.beta
                 ? NULL
                 : "a clamp's alpha must be at most its beta, and neither may be NaN";
    case KILN_LEAKY_RELU:
      return isfinite(step.alpha) && step.beta == 0
                 ? NULL
                 : "leaky ReLU's alpha must be finite, and its beta 0";
    case KILN_HARD_SIGMOID:
    case KILN_AFFINE:
      return isfinite(step.alpha) && isfinite(step.beta) ? NULL : "both must be finite";
    default:
      return step.alpha == 0 && step.beta == 0 ? NULL
                                               : "both must be 0, since its op has no parameters";
  }
}

kiln_status kiln_check_activations(kiln_activations activations) {
  KILN_TRY(kiln_check_at_most("activations.count", activations.count, KILN_MAX_ACTIVATIONS));
  if (activations.count != 0) KILN_REQUIRE(activations.steps);
  for (size_t i = 0; i < activations.count; i++) {
    const kiln_activation step = activations.steps[i];
    if ((unsigned)step.op > KILN_AFFINE) {
      return KILN_INVALID(
          "activations.steps[%zu].op is %d; it must be a kiln_unary_op, from KILN_CLAMP to "
          "KILN_AFFINE",
          i, (int)step.op);
    }
    const char* rule = broken_rule(step);
    if (rule != NULL) {
      return KILN_INVALID("activations.steps[%zu] has alpha %g and beta %g; %s", i,
                          (double)step.alpha, (double)step.beta, rule);
    }
  }
  return KILN_OK;
}

kiln_status kiln_passes_prepare(kiln_passes* passes, const kiln_table* table,
                                kiln_activations activations) {
  const kiln_activation* steps = activations.steps;
  passes->count = 0;
  for (size_t i = 0; i < activations.count;) {
    kiln_pass pass = {0};
    if (steps[i].op == KILN_AFFINE && i + 1 < activations.count) pass.before = steps[i++];
    pass.function = steps[i++];
    if (i < activations.count && steps[i].op == KILN_AFFINE) pass.after = steps[i++];
    pass.kernel = kiln_select_f32_activate(table, pass.function.op, 1, TYPICAL_LENGTH);
    if (pass.kernel == NULL) return KILN_UNSUPPORTED;
    passes->passes[passes->count++] = pass;
  }
  return KILN_OK;
}

static bool has_no_gaps(const kiln_f32_activate_kernel_args* matrix) {
  return matrix->input_stride == matrix->length && matrix->output_stride == matrix->length &&
         (matrix->residual == NULL || matrix->residual_stride == matrix->length);
}

void kiln_passes_run(const kiln_passes* passes, kiln_f32_activate_kernel_args* matrix) {
  if (has_no_gaps(matrix)) {
    matrix->length *= matrix->rows;
    matrix->rows = 1;
  }
  const float* residual = matrix->residual;
  const size_t adding_pass = matrix->residual_last ? passes->count - 1 : 0;
  for (size_t i = 0; i < passes->count; i++) {
    const kiln_pass* pass = &passes->passes[i];
    matrix->residual = i == adding_pass ? residual : NULL;
    matrix->alpha = pass->function.alpha;
    matrix->beta = pass->function.beta;
    matrix->before = pass->before.op == KILN_AFFINE ? &pass->before : NULL;
    matrix->after = pass->after.op == KILN_AFFINE ? &pass->after : NULL;
    pass->kernel->run(matrix);
    matrix->input = matrix->output;
    matrix->input_stride = matrix->output_stride;
  }
}
