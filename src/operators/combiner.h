// The kernel of any kiln_binary_op. Powers have a signature of their own, because they belong to
// the family that has the exponential and the logarithm.
#ifndef KILN_OPERATORS_COMBINER_H
#define KILN_OPERATORS_COMBINER_H

#include <kiln/kernels.h>

#include "support/error.h"

// One of the two is set.
typedef struct {
  const kiln_f32_binary_kernel* binary;
  const kiln_f32_power_kernel* power;
} kiln_combiner;

static inline kiln_status kiln_check_binary_op(kiln_binary_op op) {
  if ((unsigned)op <= KILN_PRELU) return KILN_OK;
  return KILN_INVALID("op is %d; it must be a kiln_binary_op, from KILN_ADD to KILN_PRELU",
                      (int)op);
}

static inline kiln_status kiln_combiner_select(kiln_combiner* combiner, const kiln_table* table,
                                               kiln_binary_op op, bool broadcast, size_t rows,
                                               size_t length) {
  *combiner = (kiln_combiner){NULL, NULL};
  if (op == KILN_POWER) {
    combiner->power = kiln_select_f32_power(table, broadcast, rows, length);
  } else {
    combiner->binary = kiln_select_f32_binary(table, op, broadcast, rows, length);
  }
  return combiner->binary != NULL || combiner->power != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

static inline void kiln_combine(kiln_combiner combiner, const kiln_f32_binary_kernel_args* args) {
  if (combiner.binary != NULL) {
    combiner.binary->run(args);
    return;
  }
  combiner.power->run(&(kiln_f32_power_kernel_args){args->rows, args->length, args->a, args->b,
                                                    args->output, args->a_stride, args->b_stride,
                                                    args->output_stride, args->clamp});
}

#endif  // KILN_OPERATORS_COMBINER_H
