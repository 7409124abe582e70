// Requantising, and looking up a table.
#include <kiln/i8_elementwise.h>
#include <string.h>

#include "operators/i8/requantiser.h"
#include "operators/strided/shapes.h"
#include "support/sized.h"

typedef struct {
  const char* input;
  char* output;
  kiln_tiling tiling;
  kiln_requantiser requantiser;
  const kiln_i8_lookup_kernel* lookup;           // in place of the requantiser
  _Alignas(KILN_CACHE_LINE) uint8_t bytes[256];  // a copy, which the output cannot overlap
} unary_work;

static void map_tiles(const void* context, size_t begin, size_t end) {
  const unary_work* work = context;
  const size_t input_stride = (size_t)work->tiling.down.strides[KILN_FIRST_INPUT];
  const size_t output_stride = (size_t)work->tiling.down.strides[KILN_OUTPUT];
  kiln_tile tile;
  kiln_tile_at(&tile, &work->tiling, begin);
  for (size_t i = begin; i < end; i++, kiln_tile_next(&tile, &work->tiling)) {
    const void* input = work->input + tile.offsets[KILN_FIRST_INPUT];
    void* output = work->output + tile.offsets[KILN_OUTPUT];
    if (work->lookup != NULL) {
      work->lookup->run(&(kiln_i8_lookup_kernel_args){tile.rows, tile.length, input, output,
                                                      input_stride, output_stride, work->bytes});
    } else {
      work->requantiser.kernel->run(&(kiln_i8_requantise_kernel_args){
          tile.rows, tile.length, input, output, input_stride, output_stride,
          work->requantiser.from, work->requantiser.to});
    }
  }
}

kiln_status kiln_i8_requantise(const kiln_table* table, const kiln_i8_requantise_args* args) {
  kiln_i8_requantise_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(own.threads));
  unary_work work = {own.input, own.output};
  KILN_TRY(
      kiln_requantiser_check(&work.requantiser, own.input_quantisation, own.output_quantisation));
  kiln_view input = KILN_BYTE_VIEW(own, input), output = KILN_BYTE_VIEW(own, output);
  const kiln_matrix_sizes sizes = {own.rows, own.length, own.input_stride, own.output_stride};
  KILN_TRY(kiln_matrix_tiling(&input, &output, sizes, &work.tiling));
  if (output.count == 0) return kiln_empty_run("i8_requantise", "rows or length");
  work.requantiser.kernel = kiln_select_i8_requantise(table, work.tiling.rows, work.tiling.length);
  if (work.requantiser.kernel == NULL) return KILN_UNSUPPORTED;
  kiln_tiling_run(&work.tiling, own.threads, map_tiles, &work);
  return KILN_OK;
}

kiln_status kiln_i8_lookup(const kiln_table* table, const kiln_i8_lookup_args* args) {
  kiln_i8_lookup_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(kiln_check_threads(own.threads));
  unary_work work = {own.input, own.output};
  KILN_TRY(kiln_check_buffer((kiln_buffer){"bytes", own.bytes, sizeof work.bytes}));
  memcpy(work.bytes, own.bytes, sizeof work.bytes);
  kiln_view input = KILN_BYTE_VIEW(own, input), output = KILN_BYTE_VIEW(own, output);
  const kiln_matrix_sizes sizes = {own.rows, own.length, own.input_stride, own.output_stride};
  KILN_TRY(kiln_matrix_tiling(&input, &output, sizes, &work.tiling));
  if (output.count == 0) return kiln_empty_run("i8_lookup", "rows or length");
  work.lookup = kiln_select_i8_lookup(table, work.tiling.rows, work.tiling.length);
  if (work.lookup == NULL) return KILN_UNSUPPORTED;
  kiln_tiling_run(&work.tiling, own.threads, map_tiles, &work);
  return KILN_OK;
}
