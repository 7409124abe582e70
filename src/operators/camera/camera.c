// Checks a frame and decides where it goes in the tensor.
#include "operators/camera/plan.h"
#include "support/checks.h"

enum { MAX_SIZE = 1 << 20 };

static bool is_yuv(kiln_pixel_format format) { return format == KILN_NV12 || format == KILN_NV21; }

static kiln_status check_choices(const kiln_f32_camera_to_tensor_args* args) {
  if ((unsigned)args->format > KILN_NV21) {
    return KILN_INVALID("format is %d; it must be a kiln_pixel_format, from KILN_GRAY to KILN_NV21",
                        (int)args->format);
  }
  if ((unsigned)args->fit > KILN_FIT_LETTERBOX) {
    return KILN_INVALID(
        "fit is %d; it must be KILN_FIT_STRETCH, KILN_FIT_CROP or KILN_FIT_LETTERBOX",
        (int)args->fit);
  }
  if ((unsigned)args->encoding > KILN_BT709_FULL) {
    return KILN_INVALID("encoding is %d; it must be from KILN_BT601_VIDEO to KILN_BT709_FULL",
                        (int)args->encoding);
  }
  KILN_TRY(kiln_check_layout("layout", args->layout));
  KILN_TRY(kiln_check_at_most("width", args->width, MAX_SIZE));
  KILN_TRY(kiln_check_at_most("height", args->height, MAX_SIZE));
  KILN_TRY(kiln_check_at_most("output_width", args->output_width, MAX_SIZE));
  KILN_TRY(kiln_check_at_most("output_height", args->output_height, MAX_SIZE));
  return kiln_check_threads(args->threads);
}

// From the standards' shares of red and blue in luma. NV12 comes out as BGR, and NV21 as RGB.
static kiln_yuv_matrix yuv_matrix(kiln_yuv_encoding encoding, kiln_pixel_format format) {
  const bool bt709 = encoding == KILN_BT709_VIDEO || encoding == KILN_BT709_FULL;
  const bool video = encoding == KILN_BT601_VIDEO || encoding == KILN_BT709_VIDEO;
  const float red = bt709 ? 0.2126f : 0.299f;
  const float blue = bt709 ? 0.0722f : 0.114f;
  const float first = format == KILN_NV12 ? blue : red;
  const float last = format == KILN_NV12 ? red : blue;
  const float range = video ? 2 * 255.0f / 224 : 2;
  return (kiln_yuv_matrix){.black = video ? 16 : 0,
                           .gain = video ? 255.0f / 219 : 1,
                           .first_a = range * (1 - first),
                           .green_a = -range * (1 - first) * first / (1 - red - blue),
                           .green_b = -range * (1 - last) * last / (1 - red - blue),
                           .last_b = range * (1 - last)};
}

static kiln_status check_plane(const char* name, const uint8_t* plane, size_t rows,
                               size_t row_bytes, const char* stride_name, size_t stride,
                               kiln_buffer output) {
  if (stride < row_bytes) {
    return KILN_INVALID("%s is %zu; it must be 0 or at least the %zu bytes of a row", stride_name,
                        stride, row_bytes);
  }
  const kiln_buffer bytes = {name, plane, kiln_plus(kiln_times(rows - 1, stride), row_bytes)};
  KILN_TRY(kiln_check_buffer(bytes));
  return kiln_check_apart(bytes, output);
}

static kiln_status plan_frame(kiln_camera_plan* plan, kiln_buffer output) {
  const kiln_f32_camera_to_tensor_args* args = plan->args;
  if (args->width == 0 || args->height == 0) {
    return KILN_INVALID("width is %zu and height is %zu; the frame must not be empty", args->width,
                        args->height);
  }
  const size_t row_bytes = args->width * plan->mapping.pixel_bytes;
  plan->row_stride = args->row_stride != 0 ? args->row_stride : row_bytes;
  KILN_TRY(check_plane("pixels (height x row_stride)", args->pixels, args->height, row_bytes,
                       "row_stride", plan->row_stride, output));
  if (!is_yuv(args->format)) return KILN_OK;

  plan->matrix = yuv_matrix(args->encoding, args->format);
  plan->chroma = args->chroma;
  if (plan->chroma == NULL) {
    const size_t luma_bytes = kiln_times(args->height, plan->row_stride);
    KILN_TRY(
        kiln_check_buffer((kiln_buffer){"luma (height x row_stride)", args->pixels, luma_bytes}));
    plan->chroma = args->pixels + luma_bytes;
  }
  plan->chroma_stride =
      args->chroma_stride != 0 ? args->chroma_stride : kiln_round_up(plan->row_stride, 2);
  return check_plane("chroma (height / 2 x chroma_stride)", plan->chroma,
                     kiln_divide_up(args->height, 2), kiln_round_up(args->width, 2),
                     "chroma_stride", plan->chroma_stride, output);
}

// The largest rectangle with the proportions of `shape`, in the centre of `bounds`.
static kiln_rectangle fit_inside(kiln_rectangle bounds, kiln_rectangle shape) {
  const uint64_t across = (uint64_t)bounds.height * shape.width;
  const uint64_t down = (uint64_t)bounds.width * shape.height;
  kiln_rectangle inside = bounds;
  if (across < down) {
    inside.width = kiln_max((size_t)((across + shape.height / 2) / shape.height), 1);
  } else {
    inside.height = kiln_max((size_t)((down + shape.width / 2) / shape.width), 1);
  }
  inside.x += (bounds.width - inside.width) / 2;
  inside.y += (bounds.height - inside.height) / 2;
  return inside;
}

static kiln_status place(const kiln_f32_camera_to_tensor_args* args, kiln_placement* placement) {
  kiln_rectangle frame = args->region;
  if ((frame.x | frame.y | frame.width | frame.height) == 0) {
    frame = (kiln_rectangle){0, 0, args->width, args->height};
  }
  if (frame.width == 0 || frame.height == 0 || kiln_plus(frame.x, frame.width) > args->width ||
      kiln_plus(frame.y, frame.height) > args->height) {
    return KILN_INVALID(
        "region is %zux%zu at (%zu, %zu); it must hold a pixel and lie within the %zux%zu frame",
        frame.width, frame.height, frame.x, frame.y, args->width, args->height);
  }
  const kiln_rectangle tensor = {0, 0, args->output_width, args->output_height};
  placement->frame = args->fit == KILN_FIT_CROP ? fit_inside(frame, tensor) : frame;
  placement->tensor = args->fit == KILN_FIT_LETTERBOX ? fit_inside(tensor, frame) : tensor;
  return KILN_OK;
}

kiln_status kiln_f32_camera_to_tensor(const kiln_table* table,
                                      const kiln_f32_camera_to_tensor_args* args) {
  KILN_REQUIRE(args);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(check_choices(args));
  kiln_camera_plan plan = {.args = args};
  const bool yuv = is_yuv(args->format);
  if (yuv) {
    KILN_TRY(kiln_map_pixels(args->format == KILN_NV12 ? KILN_BGR : KILN_RGB,
                             args->order == KILN_ORDER_SAME ? KILN_ORDER_RGB : args->order,
                             &plan.mapping));
    plan.mapping.pixel_bytes = 1;
  } else {
    KILN_TRY(kiln_map_pixels(args->format, args->order, &plan.mapping));
  }
  const size_t channels = plan.mapping.tensor_channels;
  const size_t count = kiln_times3(args->output_height, args->output_width, channels);
  if (count == 0) return kiln_empty_run("camera_to_tensor", "output_width or output_height");
  const kiln_buffer output =
      kiln_floats("output (output_height x output_width x channels)", args->output, count);
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(plan_frame(&plan, output));
  KILN_TRY(place(args, &plan.placement));

  const size_t width = plan.placement.tensor.width;
  plan.sample = kiln_select_f32_resize_row(table, plan.mapping.pixel_bytes, yuv, width);
  plan.blend = kiln_select_f32_resize_blend(table, channels, args->layout, width);
  if (plan.sample == NULL || plan.blend == NULL) return KILN_UNSUPPORTED;
  for (size_t c = 0; c < channels; c++) {
    plan.mean[c] = args->mean != NULL ? args->mean[c] : 0.0f;
    plan.scale[c] = args->scale != NULL ? args->scale[c] : 1.0f;
    plan.fill[c] = args->fill != NULL ? args->fill[c] : 0.0f;
  }
  kiln_camera_resize(&plan);
  if (args->placement != NULL) *args->placement = plan.placement;
  return KILN_OK;
}
