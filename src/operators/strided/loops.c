#include "operators/strided/loops.h"

#include "support/parallel.h"
#include "support/sizes.h"

enum {
  GRAIN = 16384,     // elements worth a thread
  SMALL_MATRIX = 64  // elements that take a kernel less time than its call
};

void kiln_loops_add(kiln_loops* loops, kiln_axis axis) {
  if (axis.size == 1) return;
  size_t place = loops->rank++;
  for (; place > 0 && loops->axes[place - 1].strides[KILN_OUTPUT] > axis.strides[KILN_OUTPUT];
       place--) {
    loops->axes[place] = loops->axes[place - 1];
  }
  loops->axes[place] = axis;
}

// Whether a step along `outer` takes every tensor to just where `inner` ends. Unsigned products
// wrap, where a stride beyond the end of a tensor might overflow.
static bool continues(const kiln_axis* outer, const kiln_axis* inner) {
  for (size_t tensor = KILN_OUTPUT; tensor <= KILN_SECOND_INPUT; tensor++) {
    if ((size_t)outer->strides[tensor] != (size_t)inner->strides[tensor] * inner->size)
      return false;
  }
  return true;
}

void kiln_loops_merge(kiln_loops* loops) {
  size_t kept = kiln_min(loops->rank, 1);
  for (size_t axis = 1; axis < loops->rank; axis++) {
    if (continues(&loops->axes[axis], &loops->axes[kept - 1])) {
      loops->axes[kept - 1].size *= loops->axes[axis].size;
    } else {
      loops->axes[kept++] = loops->axes[axis];
    }
  }
  if (kept == 0) loops->axes[kept++] = (kiln_axis){1, {1, 1, 1}};
  if (kept == 1) loops->axes[kept++] = (kiln_axis){1, {0}};
  loops->rank = kept;
}

static void take_rows_from(kiln_loops* loops, size_t axis) {
  const kiln_axis former = loops->axes[1];
  loops->axes[1] = loops->axes[axis];
  loops->axes[axis] = former;
}

bool kiln_loops_face_input(kiln_loops* loops, size_t input) {
  if (loops->axes[0].strides[input] <= 1) return false;
  for (size_t axis = 1; axis < loops->rank; axis++) {
    if (loops->axes[axis].strides[input] != 1) continue;
    take_rows_from(loops, axis);
    return true;
  }
  return false;
}

void kiln_loops_enlarge_matrix(kiln_loops* loops) {
  for (size_t axis = 2; axis < loops->rank; axis++) {
    if (loops->axes[0].size * loops->axes[1].size >= SMALL_MATRIX) return;
    if (loops->axes[axis].size > loops->axes[1].size) take_rows_from(loops, axis);
  }
}

// The axis that steps from tile to tile along one of the matrix's.
static void add_tile_axis(kiln_loops* order, kiln_axis axis, size_t tile, size_t track) {
  if (axis.size == tile) return;
  axis.size = kiln_divide_up(axis.size, tile);
  axis.strides[track] = 1;
  for (size_t i = 0; i < KILN_TRACKS; i++) axis.strides[i] *= (ptrdiff_t)tile;
  kiln_loops_add(order, axis);
}

void kiln_tiling_plan(kiln_tiling* tiling, const kiln_loops* loops, size_t elements,
                      size_t max_length) {
  tiling->along = loops->axes[0];
  tiling->down = loops->axes[1];
  tiling->length = kiln_min(tiling->along.size, max_length);
  tiling->rows = tiling->down.size;
  if (tiling->rows * tiling->length > elements) {
    // Many rows come in whole lines of the cache, which are also whole tiles of any kernel.
    const size_t fitting = elements / tiling->length;
    tiling->rows = fitting > KILN_LINE_FLOATS ? fitting - fitting % KILN_LINE_FLOATS : fitting;
  }
  tiling->order.rank = 0;
  add_tile_axis(&tiling->order, tiling->along, tiling->length, KILN_COLUMN);
  add_tile_axis(&tiling->order, tiling->down, tiling->rows, KILN_ROW);
  for (size_t axis = 2; axis < loops->rank; axis++)
    kiln_loops_add(&tiling->order, loops->axes[axis]);
  tiling->count = 1;
  for (size_t axis = 0; axis < tiling->order.rank; axis++)
    tiling->count *= tiling->order.axes[axis].size;
}

void kiln_tiling_plan_transposed(kiln_tiling* tiling, const kiln_loops* loops, size_t elements,
                                 size_t length) {
  const size_t beside_all_rows = elements / loops->axes[1].size;
  kiln_tiling_plan(tiling, loops, elements,
                   kiln_max(length, beside_all_rows - beside_all_rows % KILN_LINE_FLOATS));
}

void kiln_tiling_run(const kiln_tiling* tiling, const kiln_threads* threads,
                     void (*range)(const void* context, size_t begin, size_t end),
                     const void* context) {
  if (tiling->count == 1) {
    range(context, 0, 1);
    return;
  }
  const size_t grain = kiln_divide_up(GRAIN, tiling->rows * tiling->length);
  kiln_parallel_ranges(threads, tiling->count, grain, range, context);
}

static void move(kiln_tile* tile, const kiln_axis* axis, ptrdiff_t steps) {
  for (size_t track = 0; track < KILN_TRACKS; track++)
    tile->offsets[track] += steps * axis->strides[track];
}

// The last tiles of a matrix are smaller.
static void measure(kiln_tile* tile, const kiln_tiling* tiling) {
  tile->rows = kiln_min(tiling->rows, tiling->down.size - (size_t)tile->offsets[KILN_ROW]);
  tile->length = kiln_min(tiling->length, tiling->along.size - (size_t)tile->offsets[KILN_COLUMN]);
}

void kiln_tile_at(kiln_tile* tile, const kiln_tiling* tiling, size_t index) {
  for (size_t track = 0; track < KILN_TRACKS; track++) tile->offsets[track] = 0;
  for (size_t i = 0; i < tiling->order.rank; i++) {
    const kiln_axis* axis = &tiling->order.axes[i];
    tile->indices[i] = index % axis->size;
    index /= axis->size;
    move(tile, axis, (ptrdiff_t)tile->indices[i]);
  }
  measure(tile, tiling);
}

void kiln_tile_next(kiln_tile* tile, const kiln_tiling* tiling) {
  for (size_t i = 0; i < tiling->order.rank; i++) {
    const kiln_axis* axis = &tiling->order.axes[i];
    if (++tile->indices[i] < axis->size) {
      move(tile, axis, 1);
      break;
    }
    tile->indices[i] = 0;
    move(tile, axis, 1 - (ptrdiff_t)axis->size);
  }
  measure(tile, tiling);
}
