#include <kiln/i8_image.h>
#include <kiln/kernels.h>

#include "operators/pixels.h"
#include "support/checks.h"
#include "support/parallel.h"
#include "support/quantisation.h"
#include "support/sized.h"

enum { GRAIN = 8192 };  // pixels worth a thread

// The arguments of the kernel on bytes hold all that the one on floats needs.
typedef struct {
  kiln_i8_image_kernel_args whole;
  size_t element_bytes;
  const kiln_f32_image_kernel* to_floats;  // one of the two is set
  const kiln_i8_image_kernel* to_bytes;
} image_work;

static void convert_rows(const void* context, size_t begin, size_t end) {
  const image_work* work = context;
  kiln_i8_image_kernel_args part = work->whole;
  const size_t pixel_elements = part.layout == KILN_NHWC ? part.channels : 1;
  part.pixels += begin * part.row_stride;
  part.output = (char*)part.output + begin * part.width * pixel_elements * work->element_bytes;
  part.height = end - begin;
  if (part.row_stride == part.width * part.pixel_bytes) {  // packed rows are one long row
    part.width *= part.height;
    part.height = 1;
  }
  if (work->to_bytes != NULL) {
    work->to_bytes->run(&part);
    return;
  }
  work->to_floats->run(&(kiln_f32_image_kernel_args){part.width,
                                                     part.height,
                                                     part.pixels,
                                                     part.row_stride,
                                                     part.reverse,
                                                     {part.mean[0], part.mean[1], part.mean[2]},
                                                     {part.scale[0], part.scale[1], part.scale[2]},
                                                     part.output,
                                                     part.plane_stride});
}

static kiln_status check_buffers(const image_work* work) {
  const kiln_i8_image_kernel_args* whole = &work->whole;
  const size_t row_bytes = kiln_times(whole->width, whole->pixel_bytes);
  const kiln_buffer output = {
      "output (height x width x channels)", whole->output,
      kiln_times3(whole->plane_stride, whole->channels, work->element_bytes)};
  KILN_TRY(kiln_check_buffer(output));
  if (whole->row_stride < row_bytes) {
    return KILN_INVALID("row_stride is %zu; it must be 0 or at least the %zu bytes of a row",
                        whole->row_stride, row_bytes);
  }
  const kiln_buffer pixels = {
      "pixels (height x row_stride)", whole->pixels,
      kiln_plus(kiln_times(whole->height - 1, whole->row_stride), row_bytes)};
  KILN_TRY(kiln_check_buffer(pixels));
  return kiln_check_apart(pixels, output);
}

// The output's type may also be KILN_F32.
static kiln_status convert(const kiln_table* table, const kiln_i8_image_to_tensor_args* args) {
  KILN_TRY(kiln_resolve_table(&table));
  kiln_pixel_mapping mapping;
  KILN_TRY(kiln_map_pixels(args->format, args->order, &mapping));
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_threads(args->threads));
  const size_t width = args->width, height = args->height;
  if (width == 0 || height == 0) return kiln_empty_run("image_to_tensor", "width or height");

  image_work work = {.whole = {.width = width,
                               .height = height,
                               .pixels = args->pixels,
                               .row_stride = args->row_stride,
                               .pixel_bytes = mapping.pixel_bytes,
                               .channels = mapping.tensor_channels,
                               .layout = args->layout,
                               .reverse = mapping.reverse,
                               .output = args->output,
                               .plane_stride = kiln_times(height, width),
                               .quantisation = args->output_quantisation},
                     .element_bytes = kiln_type_bytes(args->output_quantisation.type)};
  if (args->row_stride == 0) work.whole.row_stride = kiln_times(width, mapping.pixel_bytes);
  KILN_TRY(check_buffers(&work));
  if (args->output_quantisation.type == KILN_F32) {
    work.to_floats = kiln_select_f32_image(table, mapping.pixel_bytes, mapping.tensor_channels,
                                           args->layout, height, width);
  } else {
    work.to_bytes = kiln_select_i8_image(table, height, width);
  }
  if (work.to_floats == NULL && work.to_bytes == NULL) return KILN_UNSUPPORTED;
  for (size_t c = 0; c < mapping.tensor_channels; c++) {
    work.whole.mean[c] = args->mean != NULL ? args->mean[c] : 0.0f;
    work.whole.scale[c] = args->scale != NULL ? args->scale[c] : 1.0f;
  }
  kiln_parallel_ranges(args->threads, height, kiln_divide_up(GRAIN, width), convert_rows, &work);
  return KILN_OK;
}

kiln_status kiln_f32_image_to_tensor(const kiln_table* table,
                                     const kiln_f32_image_to_tensor_args* args) {
  KILN_REQUIRE(args);
  return convert(table, &(kiln_i8_image_to_tensor_args){.pixels = args->pixels,
                                                        .width = args->width,
                                                        .height = args->height,
                                                        .row_stride = args->row_stride,
                                                        .format = args->format,
                                                        .order = args->order,
                                                        .layout = args->layout,
                                                        .mean = args->mean,
                                                        .scale = args->scale,
                                                        .output = args->output,
                                                        .output_quantisation = {KILN_F32},
                                                        .threads = args->threads});
}

kiln_status kiln_i8_image_to_tensor(const kiln_table* table,
                                    const kiln_i8_image_to_tensor_args* args) {
  kiln_i8_image_to_tensor_args own;
  KILN_READ_SIZED(own, args, threads);
  KILN_TRY(kiln_check_quantisation("output_quantisation", own.output_quantisation, true));
  return convert(table, &own);
}
