#include "operators/epilogue.h"

#include <math.h>

#include "support/checks.h"

enum { TYPICAL_LENGTH = 4096 };

static const kiln_clamp unbounded = {-INFINITY, INFINITY};

kiln_status kiln_epilogue_prepare(kiln_epilogue* epilogue, const kiln_table* table,
                                  kiln_activations activations, bool residual_last) {
  KILN_TRY(kiln_check_at_most("activations.count", activations.count, KILN_MAX_ACTIVATIONS));
  if (activations.count != 0) KILN_REQUIRE(activations.steps);
  *epilogue = (kiln_epilogue){.clamp = unbounded, .residual_last = residual_last};
  for (size_t i = 0; i < activations.count; i++) {
    const kiln_activation step = activations.steps[i];
    if (i == 0 && step.op == KILN_CLAMP) {
      KILN_TRY(kiln_check_clamp(&(kiln_clamp){step.alpha, step.beta}, &epilogue->clamp));
      continue;
    }
    const kiln_f32_unary_kernel* kernel = kiln_select_f32_unary(table, step.op, TYPICAL_LENGTH);
    if (kernel == NULL) return KILN_UNSUPPORTED;
    epilogue->steps[epilogue->step_count].activation = step;
    epilogue->steps[epilogue->step_count++].kernel = kernel;
  }
  epilogue->add = kiln_select_f32_binary(table, KILN_ADD, false, 1, TYPICAL_LENGTH);
  return epilogue->add != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

const float* kiln_epilogue_residual(const kiln_epilogue* epilogue, const kiln_block* block) {
  const bool fits = block->residual_stride == block->output_stride;
  return fits && !epilogue->residual_last ? block->residual : NULL;
}

// Whether the second pass has to add the residual ahead of all the activations.
static bool pass_adds_first(const kiln_epilogue* epilogue, const kiln_block* block) {
  return !epilogue->residual_last && kiln_epilogue_residual(epilogue, block) != block->residual;
}

kiln_clamp kiln_epilogue_clamp(const kiln_epilogue* epilogue, const kiln_block* block) {
  return pass_adds_first(epilogue, block) ? unbounded : epilogue->clamp;
}

bool kiln_epilogue_has_pass(const kiln_epilogue* epilogue, const kiln_block* block) {
  return epilogue->step_count != 0 || kiln_epilogue_residual(epilogue, block) != block->residual;
}

static void add_residual(const kiln_epilogue* epilogue, const kiln_block* block, kiln_clamp clamp) {
  epilogue->add->run(&(kiln_f32_binary_kernel_args){
      block->rows, block->length, block->output, block->residual, block->output,
      block->output_stride, block->residual_stride, block->output_stride, clamp});
}

void kiln_epilogue_finish(const kiln_epilogue* epilogue, const kiln_block* block) {
  if (pass_adds_first(epilogue, block)) add_residual(epilogue, block, epilogue->clamp);
  for (size_t i = 0; i < epilogue->step_count; i++) {
    const kiln_activation step = epilogue->steps[i].activation;
    for (size_t row = 0; row < block->rows; row++) {
      float* values = block->output + row * block->output_stride;
      epilogue->steps[i].kernel->run(&(kiln_f32_unary_kernel_args){
          block->length, values, values, {step.alpha, step.beta}, step.alpha});
    }
  }
  if (epilogue->residual_last && block->residual != NULL) add_residual(epilogue, block, unbounded);
}
