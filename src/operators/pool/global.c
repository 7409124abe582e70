#include <kiln/pool2d.h>
#include <kiln/reduce.h>
#include <kiln/table.h>

#include "support/checks.h"

kiln_status kiln_f32_global_average_pool(const kiln_table* table,
                                         const kiln_f32_global_average_pool_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  if (args->batch == 0 || args->channels == 0)
    return kiln_empty_run("global_average_pool", "batch or channels");
  const size_t pixels = kiln_times(args->height, args->width);
  if (pixels == 0) {
    return KILN_INVALID("height is %zu and width is %zu; a mean needs at least one pixel",
                        args->height, args->width);
  }
  const bool planar = args->layout == KILN_NCHW;
  const size_t sizes[] = {args->batch, planar ? args->channels : pixels,
                          planar ? pixels : args->channels};
  const kiln_f32_reduce_args mean = {.size = sizeof mean,
                                     .reduction = KILN_REDUCE_MEAN,
                                     .input = args->input,
                                     .shape = {3, sizes},
                                     .axes = 1U << (planar ? 2 : 1),
                                     .output = args->output,
                                     .threads = args->threads};
  return kiln_f32_reduce(table, &mean);
}
