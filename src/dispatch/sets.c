#include <kiln/sets.h>

#include "support/checks.h"

kiln_status kiln_select_f32_gemm_set(const kiln_table* table, size_t m, size_t n, size_t k,
                                     kiln_f32_gemm_set* set) {
  KILN_REQUIRE(set);
  KILN_TRY(kiln_resolve_table(&table));
  set->gemm = kiln_select_f32_gemm(table, m, n, k);
  set->pack = kiln_select_f32_pack(table, n, k);
  if (set->gemm == NULL || set->pack == NULL) return KILN_UNSUPPORTED;
  set->panel = kiln_kernel_panel(&set->gemm->info);
  set->packed_count = kiln_times(kiln_round_up(n, set->panel), k);
  return kiln_check_at_most("n x k", set->packed_count, PTRDIFF_MAX / sizeof(float));
}

kiln_status kiln_select_f32_winograd_set(const kiln_table* table, size_t tile, size_t kernel,
                                         size_t input_channels, size_t output_channels,
                                         kiln_f32_winograd_set* set) {
  KILN_REQUIRE(set);
  KILN_TRY(kiln_resolve_table(&table));
  set->matrices = kiln_winograd_matrices_for(tile, kernel);
  if (set->matrices == NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "winograd_tile is %zu and the kernel size %zu; both must be at least 2, and "
                     "their sum at most %d",
                     tile, kernel, KILN_WINOGRAD_MAX_SIZE + 1);
  }
  set->weights = kiln_select_f32_winograd_weights(table, output_channels, input_channels);
  set->input = kiln_select_f32_winograd_input(table, set->matrices->size, input_channels);
  set->output = kiln_select_f32_winograd_output(table, tile, kernel, output_channels);
  return set->weights && set->input && set->output ? KILN_OK : KILN_UNSUPPORTED;
}
