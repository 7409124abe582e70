#include <kiln/image.h>
#include <kiln/kernels.h>

#include "operators/pixels.h"
#include "support/checks.h"
#include "support/parallel.h"

enum { GRAIN = 8192 };  // pixels worth a thread

typedef struct {
  const kiln_f32_image_kernel* kernel;
  kiln_f32_image_kernel_args whole;
  size_t pixel_bytes, pixel_floats;  // the steps from one pixel to the next
} image_work;

static void convert_rows(const void* context, size_t begin, size_t end) {
  const image_work* work = context;
  kiln_f32_image_kernel_args part = work->whole;
  part.pixels += begin * part.row_stride;
  part.output += begin * part.width * work->pixel_floats;
  part.height = end - begin;
  if (part.row_stride == part.width * work->pixel_bytes) {  // packed rows are one long row
    part.width *= part.height;
    part.height = 1;
  }
  work->kernel->run(&part);
}

kiln_status kiln_f32_image_to_tensor(const kiln_table* table,
                                     const kiln_f32_image_to_tensor_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  kiln_pixel_mapping mapping;
  KILN_TRY(kiln_map_pixels(args->format, args->order, &mapping));
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t width = args->width;
  const size_t height = args->height;
  const size_t channels = mapping.tensor_channels;
  if (width == 0 || height == 0) return kiln_empty_run("image_to_tensor", "width or height");

  const size_t row_bytes = kiln_times(width, mapping.pixel_bytes);
  const size_t row_stride = args->row_stride != 0 ? args->row_stride : row_bytes;
  const kiln_buffer output = kiln_floats("output (height x width x channels)", args->output,
                                         kiln_times3(height, width, channels));
  KILN_TRY(kiln_check_buffer(output));
  if (row_stride < row_bytes) {
    return KILN_INVALID("row_stride is %zu; it must be 0 or at least the %zu bytes of a row",
                        row_stride, row_bytes);
  }
  const kiln_buffer pixels = {"pixels (height x row_stride)", args->pixels,
                              kiln_plus(kiln_times(height - 1, row_stride), row_bytes)};
  KILN_TRY(kiln_check_buffer(pixels));
  KILN_TRY(kiln_check_apart(pixels, output));

  image_work work = {.kernel = kiln_select_f32_image(table, mapping.pixel_bytes, channels,
                                                     args->layout, height, width),
                     .whole = {.width = width,
                               .pixels = args->pixels,
                               .row_stride = row_stride,
                               .reverse = mapping.reverse,
                               .output = args->output,
                               .plane_stride = height * width},
                     .pixel_bytes = mapping.pixel_bytes,
                     .pixel_floats = args->layout == KILN_NHWC ? channels : 1};
  if (work.kernel == NULL) return KILN_UNSUPPORTED;
  for (size_t c = 0; c < channels; c++) {
    work.whole.mean[c] = args->mean != NULL ? args->mean[c] : 0.0f;
    work.whole.scale[c] = args->scale != NULL ? args->scale[c] : 1.0f;
  }
  kiln_parallel_ranges(args->threads, height, kiln_divide_up(GRAIN, width), convert_rows, &work);
  return KILN_OK;
}
