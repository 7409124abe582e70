#include "operators/conv/cost.h"

size_t kiln_conv_best_block(const kiln_f32_conv2d* conv, const kiln_table_info* machine) {
  (void)machine;
  return conv->plan.winograd_tile ? 36 : 48;
}

double kiln_conv_cost(const kiln_f32_conv2d* conv, const kiln_table_info* machine) {
  const size_t tile = conv->plan.winograd_tile;
  const double products = (double)conv->plan.packed_bytes / 4 / (double)(2 * machine->lanes);
  if (tile == 0) return products * (double)conv->planned_rows * (double)conv->planned_columns;
  const double tiles = (double)kiln_divide_up(conv->planned_rows, tile) *
                       (double)kiln_divide_up(conv->planned_columns, tile);
  const double planes = (double)(conv->winograd.matrices->size * conv->winograd.matrices->size);
  return products * (tiles + 6) + tiles * planes *
                                      (double)(conv->input_channels + conv->output_channels) * 3 /
                                      (double)machine->lanes;
}
