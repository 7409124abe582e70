#include "operators/epilogue.h"

#include <math.h>

#include "support/checks.h"

enum { TYPICAL_LENGTH = 4096 };

static const kiln_clamp unbounded = {-INFINITY, INFINITY};

kiln_status kiln_epilogue_prepare(kiln_epilogue* epilogue, const kiln_table* table,
                                  kiln_activations activations, bool residual_last) {
  KILN_TRY(kiln_check_activations(activations));
  *epilogue = (kiln_epilogue){.clamp = unbounded, .residual_last = residual_last};
  if (activations.count != 0 && activations.steps->op == KILN_CLAMP) {
    epilogue->clamp = (kiln_clamp){activations.steps->alpha, activations.steps->beta};
    activations = (kiln_activations){activations.count - 1, activations.steps + 1};
  }
  KILN_TRY(kiln_passes_prepare(&epilogue->rest, table, activations));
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
  return epilogue->rest.count != 0 || kiln_epilogue_residual(epilogue, block) != block->residual;
}

void kiln_epilogue_finish(const kiln_epilogue* epilogue, const kiln_block* block) {
  const float* residual = kiln_epilogue_residual(epilogue, block) == NULL ? block->residual : NULL;
  // The residual goes with another activation, unless there is none or the clamp lies between them.
  const kiln_clamp clamp = pass_adds_first(epilogue, block) ? epilogue->clamp : unbounded;
  const bool clamps = clamp.min != -INFINITY || clamp.max != INFINITY;
  if (residual != NULL && (clamps || epilogue->rest.count == 0)) {
    epilogue->add->run(&(kiln_f32_binary_kernel_args){
        block->rows, block->length, block->output, residual, block->output, block->output_stride,
        block->residual_stride, block->output_stride, clamp});
    residual = NULL;
  }
  if (epilogue->rest.count == 0) return;
  kiln_passes_run(&epilogue->rest,
                  &(kiln_f32_activate_kernel_args){block->rows, block->length, block->output,
                                                   residual, block->output, block->output_stride,
                                                   block->residual_stride, block->output_stride,
                                                   .residual_last = epilogue->residual_last});
}
