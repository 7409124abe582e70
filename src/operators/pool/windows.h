// Runs the kernels of a pooling whose arguments have been checked.
#ifndef KILN_OPERATORS_POOL_WINDOWS_H
#define KILN_OPERATORS_POOL_WINDOWS_H

#include "operators/pool/axis.h"

// The tensors are not empty, and neither channel stride is 0.
kiln_status kiln_pool_windows(const kiln_table* table, const kiln_f32_pooling_args* args,
                              const kiln_pool_axis* y, const kiln_pool_axis* x);

#endif  // KILN_OPERATORS_POOL_WINDOWS_H
