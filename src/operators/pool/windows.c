#include "operators/pool/windows.h"

#include <kiln/table.h>

#include "operators/pool/work.h"
#include "operators/strided/copier.h"
#include "support/sizes.h"

static bool is_tiny(size_t height, size_t width) {
  return kiln_times(height, width) <= KILN_POOL_TINY;
}

kiln_status kiln_pool_windows(const kiln_table* table, const kiln_f32_pooling_args* args,
                              const kiln_pool_axis* y, const kiln_pool_axis* x) {
  // A single column is the same memory as a single row, and one channel the same in both layouts.
  const bool is_column = x->size == 1 && x->outputs == 1;
  const bool planar = args->layout == KILN_NCHW ||
                      (args->input_channel_stride == 1 && args->output_channel_stride == 1);
  kiln_pool_work work = {*args, is_column ? *x : *y, is_column ? *y : *x,
                         kiln_table_describe(table)->lanes};
  work.kernel = kiln_select_f32_pool(table, args->pooling, 1, planar ? y->outputs : x->outputs,
                                     planar ? x->outputs : args->channels, y->kernel, x->kernel);
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  if (!planar) {
    kiln_pool_interleaved(&work);
    return KILN_OK;
  }
  const bool tiny = is_tiny(y->size, x->size) && is_tiny(y->outputs, x->outputs);
  if (tiny && work.lanes > 1 && kiln_can_copy(table)) {
    kiln_pool_join_images(&work.args);
    return kiln_pool_tiny_planes(table, &work);
  }
  return kiln_pool_planar(table, &work);
}
