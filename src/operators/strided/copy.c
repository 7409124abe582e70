#include <kiln/copy.h>

#include "operators/strided/copier.h"
#include "operators/strided/loops.h"
#include "support/sized.h"
#include "support/views.h"

enum {
  TILE = 16384,            // elements
  TRANSPOSED_LENGTH = 256  // the input rows that a tile reads at once, unless they are short
};

typedef struct {
  const char* input;
  char* output;
  kiln_copier copier;
  kiln_tiling tiling;
} copy_work;

static void copy_tiles(const void* context, size_t begin, size_t end) {
  const copy_work* work = context;
  const ptrdiff_t bytes = (ptrdiff_t)work->copier.element_bytes;
  kiln_tile tile;
  kiln_tile_at(&tile, &work->tiling, begin);
  for (size_t i = begin; i < end; i++, kiln_tile_next(&tile, &work->tiling)) {
    kiln_copier_run(&work->copier, tile.rows, tile.length,
                    work->input + tile.offsets[KILN_FIRST_INPUT] * bytes,
                    work->output + tile.offsets[KILN_OUTPUT] * bytes);
  }
}

static void plan_tiles(kiln_tiling* tiling, const kiln_view* input, const kiln_view* output) {
  kiln_loops loops;
  loops.rank = 0;
  for (size_t axis = input->rank; axis-- > 0;) {
    kiln_loops_add(&loops,
                   (kiln_axis){input->sizes[axis], {output->strides[axis], input->strides[axis]}});
  }
  kiln_loops_merge(&loops);
  const bool transposes = kiln_loops_face_input(&loops, KILN_FIRST_INPUT);
  kiln_loops_enlarge_matrix(&loops);
  if (transposes) {
    kiln_tiling_plan_transposed(tiling, &loops, TILE, TRANSPOSED_LENGTH);
  } else {
    kiln_tiling_plan(tiling, &loops, TILE, TILE);
  }
}

kiln_status kiln_copy(const kiln_table* table, const kiln_copy_args* args) {
  kiln_copy_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(own.threads));
  const size_t bytes = own.element_bytes;
  if (bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) {
    return KILN_INVALID("element_bytes is %zu; it must be 1, 2, 4 or 8", bytes);
  }
  kiln_view input = {.name = "input", .data = own.input, .element_bytes = bytes};
  kiln_view output = {.name = "output", .data = own.output, .element_bytes = bytes};
  KILN_TRY(kiln_view_shape(&input, own.shape));
  KILN_TRY(
      kiln_view_shape(&output, (kiln_shape){own.shape.rank, own.shape.sizes, own.output_strides}));
  if (output.count == 0) return kiln_empty_run("copy", "a size of shape");
  KILN_TRY(kiln_check_input(&input));
  KILN_TRY(kiln_check_output(&output));
  KILN_TRY(kiln_check_views_apart(&input, &output));

  copy_work work;
  work.input = own.input;
  work.output = own.output;
  plan_tiles(&work.tiling, &input, &output);
  const ptrdiff_t *down = work.tiling.down.strides, *along = work.tiling.along.strides;
  work.copier = (kiln_copier){
      .element_bytes = bytes,
      .from = {down[KILN_FIRST_INPUT], along[KILN_FIRST_INPUT]},
      .to = {down[KILN_OUTPUT], along[KILN_OUTPUT]},
      .may_be_unaligned = (((uintptr_t)own.input | (uintptr_t)own.output) & (bytes - 1)) != 0};
  KILN_TRY(kiln_copier_select(&work.copier, table, work.tiling.rows, work.tiling.length));
  kiln_tiling_run(&work.tiling, own.threads, copy_tiles, &work);
  return KILN_OK;
}
