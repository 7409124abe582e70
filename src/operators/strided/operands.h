// Brings two inputs and an output of any type, and of any strides, to a kernel a tile at a time.
//
// The kernels take rows that are contiguous, beside which b may have one value for each row. A tile
// of a tensor that lies otherwise is *staged*: copied to or from a dense matrix on the stack. That
// covers transposed, reversed and spaced-out tensors, an a that repeats along the rows, and rows so
// short that the tile is better taken as one long row.
#ifndef KILN_OPERATORS_STRIDED_OPERANDS_H
#define KILN_OPERATORS_STRIDED_OPERANDS_H

#include "operators/strided/copier.h"
#include "operators/strided/loops.h"

enum { KILN_TENSORS = KILN_SECOND_INPUT + 1 };

// What a kernel is given. Strides go from row to row, and count elements.
typedef struct {
  size_t rows, length;
  const void *a, *b;
  void* output;
  size_t a_stride, b_stride, output_stride;
} kiln_operand_tile;

typedef struct {
  // Set these, and then plan.
  size_t element_bytes;
  const void *a, *b;
  void* output;

  bool b_is_per_row;
  bool is_swapped;  // a and b have changed places
  kiln_tiling tiling;
  bool as_one_row, is_staged[KILN_TENSORS];
  size_t strides[KILN_TENSORS];  // as the kernel sees them
  kiln_copier copiers[KILN_TENSORS];
} kiln_operands;

// The loops, which are merged and are left changed, stand for the shapes. The operands are swapped
// only if `op` commutes.
kiln_status kiln_operands_plan(kiln_operands* operands, const kiln_table* table, kiln_loops* loops,
                               kiln_binary_op op);

typedef void kiln_tile_work(const void* context, const kiln_operand_tile* tile);

void kiln_operands_run(const kiln_operands* operands, const kiln_threads* threads,
                       kiln_tile_work* work, const void* context);

#endif  // KILN_OPERATORS_STRIDED_OPERANDS_H
