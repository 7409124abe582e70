// Transposed convolution in NHWC. The methods of its phases do the arithmetic.
#include <string.h>

#include "operators/conv/i8/methods.h"
#include "operators/conv/phases.h"

enum { FILLED_CHANNELS = 256 };

// The planner has prepared the phases.
static kiln_status prepare(conv_layer* conv, const kiln_table* table, const kiln_kernel* tuned) {
  (void)table, (void)tuned;
  kiln_conv_join_phases(conv);
  return KILN_OK;
}

// The sum of an output that no tap reaches is its bias.
static void fill_pixel(const conv_layer* conv, const conv_region* pixel, void* scratch) {
  (void)scratch;
  int32_t sums[FILLED_CHANNELS + I8_CHANNEL_SLACK];
  memcpy(sums, i8_arithmetic_of(conv)->bias + pixel->first_channel,
         (pixel->channels + I8_CHANNEL_SLACK) * sizeof *sums);
  kiln_i8_conv_finish_sums(conv, pixel, sums, conv_pixel_strides(1, pixel->channels));
}

static void fill(const conv_layer* conv, const conv_region* gap, void* scratch) {
  conv_layer ordinary = *conv;  // a gap's pixels follow one another, whatever the strides
  ordinary.vertical = ordinary.horizontal = (conv_axis){1, 1, 1};
  ordinary.row_unit = ordinary.column_unit = 1;
  kiln_conv_for_each_part(&ordinary, gap, (conv_box){1, 1, FILLED_CHANNELS}, fill_pixel, scratch);
}

static void run(const conv_layer* conv, const conv_region* region, void* scratch) {
  kiln_conv_run_phases(conv, region, fill, scratch);
}

const conv_method kiln_i8_conv_transposed = {"phases", KILN_NHWC, prepare, kiln_conv_pack_phases,
                                             run};
