// The loops that visit every element of an output and its inputs, in the order that suits memory.
//
// The axes are sorted by the output's strides and merged where no tensor has a gap between them.
// The innermost two are a matrix, which is cut into tiles; a kernel takes a tile. Tiles do not
// depend on the threads, so neither do results.
#ifndef KILN_OPERATORS_STRIDED_LOOPS_H
#define KILN_OPERATORS_STRIDED_LOOPS_H

#include <kiln/shape.h>

// What moves along an axis: the offsets of the tensors, and a tile's place in the matrix.
enum { KILN_OUTPUT, KILN_FIRST_INPUT, KILN_SECOND_INPUT, KILN_ROW, KILN_COLUMN, KILN_TRACKS };

typedef struct {
  size_t size;
  ptrdiff_t strides[KILN_TRACKS];
} kiln_axis;

typedef struct {
  size_t rank;
  kiln_axis axes[KILN_MAX_RANK];  // innermost first: along a row, from row to row, and so on
} kiln_loops;

// Start from a rank of 0, add each axis of a tensor that is not empty, and then merge them. That
// leaves at least two axes; any that it has to invent have a size of 1.
void kiln_loops_add(kiln_loops* loops, kiln_axis axis);
void kiln_loops_merge(kiln_loops* loops);

// If an input is contiguous along another axis than the output, makes that the axis of the rows, so
// that a tile is a transposition, and returns true.
bool kiln_loops_face_input(kiln_loops* loops, size_t input);

// If the matrix is too small to repay a kernel's call, takes its rows from a longer axis.
void kiln_loops_enlarge_matrix(kiln_loops* loops);

typedef struct {
  kiln_axis along, down;  // the matrix
  size_t rows, length;    // of a whole tile
  size_t count;           // of tiles
  kiln_loops order;       // steps from tile to tile
} kiln_tiling;

// Tiles of at most `elements`, whose rows have at most `max_length`.
void kiln_tiling_plan(kiln_tiling* tiling, const kiln_loops* loops, size_t elements,
                      size_t max_length);

// The same for a transposition, whose tiles take `length` from each row, or more if rows are few.
void kiln_tiling_plan_transposed(kiln_tiling* tiling, const kiln_loops* loops, size_t elements,
                                 size_t length);

// Calls `range` on the caller's threads, for runs of tiles that are worth a thread.
void kiln_tiling_run(const kiln_tiling* tiling, const kiln_threads* threads,
                     void (*range)(const void* context, size_t begin, size_t end),
                     const void* context);

typedef struct {
  size_t rows, length;
  ptrdiff_t offsets[KILN_TRACKS];
  size_t indices[KILN_MAX_RANK];
} kiln_tile;

void kiln_tile_at(kiln_tile* tile, const kiln_tiling* tiling, size_t index);

// After the last tile comes the first.
void kiln_tile_next(kiln_tile* tile, const kiln_tiling* tiling);

#endif  // KILN_OPERATORS_STRIDED_LOOPS_H
