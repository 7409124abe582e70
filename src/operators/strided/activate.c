#include <kiln/elementwise.h>
#include <math.h>

#include "operators/passes.h"
#include "operators/strided/loops.h"
#include "support/sized.h"
#include "support/views.h"

enum { TILE = 4096 };  // floats that stay in the first cache from pass to pass

typedef struct {
  const float* input;
  float* output;
  kiln_passes passes;
  kiln_tiling tiling;
} activate_work;

static void activate_tiles(const void* context, size_t begin, size_t end) {
  const activate_work* work = context;
  const ptrdiff_t* down = work->tiling.down.strides;
  kiln_tile tile;
  kiln_tile_at(&tile, &work->tiling, begin);
  for (size_t i = begin; i < end; i++, kiln_tile_next(&tile, &work->tiling)) {
    kiln_passes_run(&work->passes, &(kiln_f32_activate_kernel_args){
                                       .rows = tile.rows,
                                       .length = tile.length,
                                       .input = work->input + tile.offsets[KILN_FIRST_INPUT],
                                       .output = work->output + tile.offsets[KILN_OUTPUT],
                                       .input_stride = (size_t)down[KILN_FIRST_INPUT],
                                       .output_stride = (size_t)down[KILN_OUTPUT]});
  }
}

static void plan_tiles(kiln_tiling* tiling, const kiln_view* input, const kiln_view* output) {
  kiln_loops loops;
  loops.rank = 2;
  loops.axes[0] = (kiln_axis){output->sizes[1], {1, 1}};
  loops.axes[1] = (kiln_axis){output->sizes[0], {output->strides[0], input->strides[0]}};
  kiln_loops_merge(&loops);
  kiln_tiling_plan(tiling, &loops, TILE, TILE);
}

kiln_status kiln_f32_activate(const kiln_table* table, const kiln_f32_activate_args* args) {
  static const kiln_activation identity = {KILN_CLAMP, -INFINITY, INFINITY};
  kiln_f32_activate_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_activations(own.activations));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_view input = KILN_VIEW(own, input), output = KILN_VIEW(own, output);
  KILN_TRY(kiln_view_rows(&input, own.rows, own.length, own.input_stride));
  KILN_TRY(kiln_view_rows(&output, own.rows, own.length, own.output_stride));
  if (output.count == 0) return kiln_empty_run("activate", "rows or length");
  KILN_TRY(kiln_check_input(&input));
  KILN_TRY(kiln_check_output(&output));
  KILN_TRY(kiln_check_views_same_or_apart(&input, &output));

  activate_work work;
  work.input = own.input;
  work.output = own.output;
  if (own.activations.count == 0) own.activations = (kiln_activations){1, &identity};
  KILN_TRY(kiln_passes_prepare(&work.passes, table, own.activations));
  plan_tiles(&work.tiling, &input, &output);
  kiln_tiling_run(&work.tiling, own.threads, activate_tiles, &work);
  return KILN_OK;
}
