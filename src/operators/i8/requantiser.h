// The quantisations of an operator's one input and its output. An operator that only moves bytes
// requantises them afterwards, while they are in the cache, unless both are the same.
#ifndef KILN_OPERATORS_I8_REQUANTISER_H
#define KILN_OPERATORS_I8_REQUANTISER_H

#include <kiln/kernels.h>

#include "support/quantisation.h"

typedef struct {
  kiln_quantisation from, to;
  const kiln_i8_requantise_kernel* kernel;  // NULL if there is nothing to do
} kiln_requantiser;

static inline kiln_status kiln_requantiser_check(kiln_requantiser* self, kiln_quantisation from,
                                                 kiln_quantisation to) {
  *self = (kiln_requantiser){from, to, NULL};
  KILN_TRY(kiln_check_quantisation("input_quantisation", from, false));
  return kiln_check_quantisation("output_quantisation", to, true);
}

static inline kiln_status kiln_requantiser_select(kiln_requantiser* self, const kiln_table* table,
                                                  size_t rows, size_t length) {
  if (kiln_same_quantisation(self->from, self->to)) return KILN_OK;
  self->kernel = kiln_select_i8_requantise(table, rows, length);
  return self->kernel != NULL ? KILN_OK : KILN_UNSUPPORTED;
}

static inline void kiln_requantise_in_place(const kiln_requantiser* self, size_t rows,
                                            size_t length, void* data, size_t stride) {
  if (self->kernel == NULL) return;
  self->kernel->run(&(kiln_i8_requantise_kernel_args){rows, length, data, data, stride, stride,
                                                      self->from, self->to});
}

#endif  // KILN_OPERATORS_I8_REQUANTISER_H
