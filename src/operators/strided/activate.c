#include <kiln/elementwise.h>
#include <math.h>

#include "operators/passes.h"
#include "operators/strided/shapes.h"
#include "support/sized.h"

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

kiln_status kiln_f32_activate(const kiln_table* table, const kiln_f32_activate_args* args) {
  static const kiln_activation identity = {KILN_CLAMP, -INFINITY, INFINITY};
  kiln_f32_activate_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_activations(own.activations));
  KILN_TRY(kiln_check_threads(own.threads));
  kiln_view input = KILN_VIEW(own, input), output = KILN_VIEW(own, output);
  const kiln_matrix_sizes sizes = {own.rows, own.length, own.input_stride, own.output_stride};
  activate_work work;
  KILN_TRY(kiln_matrix_tiling(&input, &output, sizes, &work.tiling));
  if (output.count == 0) return kiln_empty_run("activate", "rows or length");

  work.input = own.input;
  work.output = own.output;
  if (own.activations.count == 0) own.activations = (kiln_activations){1, &identity};
  KILN_TRY(kiln_passes_prepare(&work.passes, table, own.activations));
  kiln_tiling_run(&work.tiling, own.threads, activate_tiles, &work);
  return KILN_OK;
}
