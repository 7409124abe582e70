// How pooling in NCHW goes about a shape.
#ifndef KILN_OPERATORS_POOL_PLANAR_PLAN_H
#define KILN_OPERATORS_POOL_PLANAR_PLAN_H

#include "operators/pool/work.h"
#include "operators/strided/copier.h"

// The first pass always has its lanes along the rows. In the second they lie...
typedef enum {
  KILN_POOL_SLIDE,      // on neighbouring outputs; each window that meets padding goes alone
  KILN_POOL_PADDED,     // likewise, but the buffer holds the padding, so that none goes alone
  KILN_POOL_TRANSPOSE,  // on the same output of several rows, which suits any stride and padding
  KILN_POOL_FOLD        // on the taps of one wide window
} kiln_row_method;

typedef struct {
  const kiln_pool_work* work;
  kiln_row_method method;
  bool has_first_pass;   // otherwise the second reads the input, with windows of their full height
  size_t rows, outputs;  // of a piece, at most
  size_t pitch;          // from row to row of what the second pass reads
  const kiln_f32_pool_kernel* strided;
  const kiln_f32_fold_kernel* fold;
  kiln_copier to_pixels, to_rows;
} kiln_planar_plan;

enum { KILN_POOL_MOST_ROWS = 256 };  // of a piece

kiln_status kiln_planar_plan_prepare(kiln_planar_plan* plan, const kiln_table* table,
                                     const kiln_pool_work* work);

#endif  // KILN_OPERATORS_POOL_PLANAR_PLAN_H
