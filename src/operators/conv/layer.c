#include "operators/conv/layer.h"

#include <string.h>

bool kiln_conv_use(conv_layer* conv, const void* selected, const kiln_kernel* tuned) {
  const kiln_kernel* kernel = selected;  // the first member of every typed row
  if (kernel == NULL) return false;
  if (tuned != NULL && strcmp(tuned->operation, kernel->operation) == 0) kernel = tuned;
  size_t at = 0;
  while (conv->kernels[at] != NULL && conv->kernels[at] != kernel) at++;
  if (at < CONV_MAX_KERNELS) conv->kernels[at] = kernel;
  return true;
}

void kiln_conv_swap_axes(conv_layer* conv) {
  const conv_layer before = *conv;
  conv->vertical = before.horizontal;
  conv->horizontal = before.vertical;
  conv->planned_rows = before.planned_columns;
  conv->planned_columns = before.planned_rows;
  conv->axes_swapped = !before.axes_swapped;
}

bool kiln_conv_is_mostly_padding(const conv_layer* conv, conv_extent rows, conv_extent columns) {
  const double most_inside = 0.65;
  return kiln_conv_share_inside(conv->vertical, rows) *
             kiln_conv_share_inside(conv->horizontal, columns) <=
         most_inside;
}

conv_region kiln_conv_images(const conv_layer* conv, const conv_region* whole, kiln_range images) {
  conv_region part = *whole;
  part.input = conv_advance(conv, part.input, images.first * part.input_strides.image);
  part.residual = conv_advance(conv, part.residual, images.first * part.residual_strides.image);
  part.output = conv_advance_output(conv, part.output, images.first * part.output_strides.image);
  part.images = images.count;
  return part;
}

conv_region kiln_conv_part(const conv_layer* conv, const conv_region* whole, kiln_range rows,
                           kiln_range columns, kiln_range channels) {
  conv_region part = *whole;
  const size_t top = kiln_conv_narrow(&part.rows, conv->vertical, rows);
  const size_t left = kiln_conv_narrow(&part.columns, conv->horizontal, columns);
  part.input = conv_advance(conv, part.input, conv_offset(part.input_strides, top, left, 0));
  part.residual =
      conv_advance(conv, part.residual,
                   conv_offset(part.residual_strides, rows.first, columns.first, channels.first));
  part.output = conv_advance_output(
      conv, part.output,
      conv_offset(part.output_strides, rows.first, columns.first, channels.first));
  part.first_channel += channels.first;
  part.channels = channels.count;
  return part;
}

static void cut_images(const conv_layer* conv, const conv_region* region, conv_box box,
                       conv_work* work, void* scratch) {
  const size_t height = region->rows.outputs;
  const size_t width = region->columns.outputs;
  const size_t bands = kiln_divide_up(height, box.rows);
  const size_t strips = kiln_divide_up(width, box.columns);
  for (size_t c = 0; c < region->channels; c += box.channels) {
    const kiln_range channels = {c, kiln_min(box.channels, region->channels - c)};
    for (size_t band = 0; band < bands; band++) {
      const kiln_range rows = kiln_share(height, conv->row_unit, bands, band);
      for (size_t strip = 0; strip < strips; strip++) {
        const kiln_range columns = kiln_share(width, conv->column_unit, strips, strip);
        const conv_region part = kiln_conv_part(conv, region, rows, columns, channels);
        work(conv, &part, scratch);
      }
    }
  }
}

void kiln_conv_for_each_part(const conv_layer* conv, const conv_region* region, conv_box box,
                             conv_work* work, void* scratch) {
  if (region->images <= kiln_max(box.images, 1)) {
    cut_images(conv, region, box, work, scratch);
    return;
  }
  const size_t bundles = kiln_divide_up(region->images, kiln_max(box.images, 1));
  for (size_t index = 0; index < bundles; index++) {
    const conv_region bundle =
        kiln_conv_images(conv, region, kiln_share(region->images, 1, bundles, index));
    cut_images(conv, &bundle, box, work, scratch);
  }
}
