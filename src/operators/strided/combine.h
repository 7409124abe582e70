// Runs a binary operation and its activations over loops whose tensors have been checked.
#ifndef KILN_OPERATORS_STRIDED_COMBINE_H
#define KILN_OPERATORS_STRIDED_COMBINE_H

#include "operators/epilogue.h"
#include "operators/strided/loops.h"

// The loops, which are merged and are left changed, stand for the shapes in `args`.
kiln_status kiln_combine_tensors(const kiln_table* table, const kiln_f32_broadcast_args* args,
                                 kiln_loops* loops, const kiln_epilogue* epilogue);

#endif  // KILN_OPERATORS_STRIDED_COMBINE_H
