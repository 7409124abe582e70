// A list of activations as passes over a matrix. One pass applies a function together with an
// affine step on either side of it, and can add a residual.
#ifndef KILN_OPERATORS_PASSES_H
#define KILN_OPERATORS_PASSES_H

#include <kiln/kernels.h>

typedef struct {
  const kiln_f32_activate_kernel* kernel;
  kiln_activation before, function, after;  // the outer two apply only if they are KILN_AFFINE
} kiln_pass;

typedef struct {
  size_t count;
  kiln_pass passes[KILN_MAX_ACTIVATIONS];
} kiln_passes;

kiln_status kiln_check_activations(kiln_activations activations);

// Chooses the kernels of activations that have been checked. It keeps no pointer to them.
kiln_status kiln_passes_prepare(kiln_passes* passes, const kiln_table* table,
                                kiln_activations activations);

// `matrix` gives the sizes, tensors and `residual_last`, and is left changed. All passes but the
// first work in place on its output, so with several it should fit in the cache.
void kiln_passes_run(const kiln_passes* passes, kiln_f32_activate_kernel_args* matrix);

#endif  // KILN_OPERATORS_PASSES_H
