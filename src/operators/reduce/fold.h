// Runs the f32_fold kernels on any number of terms, for reductions and normalisation.
//
// Many terms are cut into chunks that keep within the kernels' error bound, and the chunks' results
// are combined in double precision. The cuts and the order do not depend on the threads.
#ifndef KILN_OPERATORS_REDUCE_FOLD_H
#define KILN_OPERATORS_REDUCE_FOLD_H

#include <kiln/kernels.h>

enum { KILN_FOLD_RESULTS = 1024 };  // the most of one run: batch x outputs, twice for the moments

typedef struct {
  size_t size;
  ptrdiff_t stride;
} kiln_fold_axis;

typedef struct {
  kiln_fold fold;
  bool along_rows;
  size_t terms;                  // of each matrix
  const kiln_fold_axis* repeat;  // further axes that are folded away, outermost first
  size_t repeat_rank;
  // Set by kiln_fold_prepare():
  const kiln_f32_fold_kernel* kernel;
  size_t chunk_terms, repeats, chunks;
} kiln_fold_plan;

// The rows of a narrow, dense matrix would leave lanes idle, so KILN_WIDENING of them count as one.
enum { KILN_NARROW = 32, KILN_WIDENING = 16 };

static inline bool kiln_is_narrow(size_t length, ptrdiff_t stride) {
  return length < KILN_NARROW && length % KILN_WIDENING != 0 && stride == (ptrdiff_t)length;
}

// `outputs` helps to choose the kernel.
kiln_status kiln_fold_prepare(kiln_fold_plan* plan, const kiln_table* table, size_t outputs);

// As the kernel does. `matrices->terms` is the plan's, and the moments take a batch of 1.
void kiln_fold_run(const kiln_fold_plan* plan, const kiln_f32_fold_kernel_args* matrices,
                   const kiln_threads* threads);

#endif  // KILN_OPERATORS_REDUCE_FOLD_H
