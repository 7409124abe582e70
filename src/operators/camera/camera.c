// Checks a frame and decides where it goes in the tensor.
#include "operators/camera/plan.h"
#include "support/checks.h"
#include "support/sized.h"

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

// A clockwise quarter turn makes the frame's last row the tensor's first column.
static void orient(kiln_camera_plan* plan, kiln_rotation rotation, bool mirror) {
  plan->transposed = rotation == KILN_ROTATE_90 || rotation == KILN_ROTATE_270;
  plan->flip_rows = rotation == KILN_ROTATE_90 || rotation == KILN_ROTATE_180;
  plan->flip_columns = rotation == KILN_ROTATE_180 || rotation == KILN_ROTATE_270;
  *(plan->transposed ? &plan->flip_rows : &plan->flip_columns) ^= mirror;
}

static kiln_rectangle turned(const kiln_camera_plan* plan, kiln_rectangle r) {
  return plan->transposed ? (kiln_rectangle){r.y, r.x, r.height, r.width} : r;
}

// An odd pixel that is left over goes where it would if the frame had been turned first.
static kiln_rectangle crop(const kiln_camera_plan* plan, kiln_rectangle frame,
                           kiln_rectangle tensor) {
  kiln_rectangle kept = fit_inside(frame, turned(plan, tensor));
  if (plan->flip_columns) kept.x += (frame.width - kept.width) % 2;
  if (plan->flip_rows) kept.y += (frame.height - kept.height) % 2;
  return kept;
}

static kiln_status place(kiln_camera_plan* plan) {
  const kiln_f32_camera_to_tensor_args* args = plan->args;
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
  plan->placement = (kiln_placement){
      args->fit == KILN_FIT_CROP ? crop(plan, frame, tensor) : frame,
      args->fit == KILN_FIT_LETTERBOX ? fit_inside(tensor, turned(plan, frame)) : tensor};
  plan->columns = turned(plan, plan->placement.tensor).width;
  plan->rows = turned(plan, plan->placement.tensor).height;
  return KILN_OK;
}

// Fills in kiln_f32_frame_to_tensor_args.to_frame: three numbers for each axis of the frame.
static void map_to_frame(const kiln_camera_plan* plan, float to_frame[6]) {
  const kiln_rectangle frame = plan->placement.frame;
  const kiln_rectangle picture = turned(plan, plan->placement.tensor);
  const struct {
    size_t from, inputs, to, outputs;
    bool flip;
  } axes[] = {{frame.x, frame.width, picture.x, picture.width, plan->flip_columns},
              {frame.y, frame.height, picture.y, picture.height, plan->flip_rows}};
  for (size_t i = 0; i < 2; i++, to_frame += 3) {
    const double step = (axes[i].flip ? -1 : 1) * (double)axes[i].inputs / (double)axes[i].outputs;
    const size_t edge = axes[i].from + (axes[i].flip ? axes[i].inputs : 0);
    to_frame[0] = to_frame[1] = 0;
    to_frame[plan->transposed ? 1 - i : i] = (float)step;
    to_frame[2] = (float)((double)edge - step * (double)axes[i].to);
  }
}

// False if one is missing, and then the selector has said why.
static bool select_kernels(const kiln_table* table, kiln_camera_plan* plan) {
  const size_t bytes = plan->mapping.pixel_bytes;
  const size_t channels = plan->mapping.tensor_channels;
  const bool yuv = is_yuv(plan->args->format);
  const size_t width = plan->columns;
  plan->blend = kiln_select_f32_resize_blend(table, channels, plan->args->layout, width);
  if (plan->blend == NULL) return false;  // the others of its family come and go with it
  if (plan->antialias) {
    const kiln_rectangle frame = plan->placement.frame;
    const size_t rows = kiln_divide_up(2 * frame.height, plan->rows);
    plan->down = kiln_select_f32_resize_down(table, bytes, yuv, rows, frame.width);
    plan->across =
        kiln_select_f32_resize_across(table, kiln_divide_up(2 * frame.width, width), width);
    if (frame.width == 2 * width) plan->halve = kiln_select_f32_resize_halve(table, width);
  } else {
    plan->sample = kiln_select_f32_resize_row(table, bytes, yuv, width);
  }
  if (plan->flip_columns) plan->reverse = kiln_select_f32_resize_reverse(table, width);
  if (!plan->transposed) return true;
  plan->blend_planes = kiln_select_f32_resize_blend(table, channels, KILN_NCHW, width);
  plan->transpose = kiln_select_f32_transpose(table, plan->rows, width);
  return plan->transpose != NULL;
}

kiln_status kiln_f32_frame_to_tensor(const kiln_table* table,
                                     const kiln_f32_frame_to_tensor_args* args) {
  kiln_f32_frame_to_tensor_args own;
  KILN_READ_SIZED(own, args, to_frame);
  KILN_TRY(kiln_resolve_table(&table));
  KILN_TRY(check_choices(&own.camera));
  if ((unsigned)own.rotation > KILN_ROTATE_270) {
    return KILN_INVALID(
        "rotation is %d; it must count quarter turns, from KILN_ROTATE_0 to KILN_ROTATE_270",
        (int)own.rotation);
  }
  const kiln_f32_camera_to_tensor_args* camera = &own.camera;
  kiln_camera_plan plan = {.args = camera};
  const bool yuv = is_yuv(camera->format);
  if (yuv) {
    KILN_TRY(kiln_map_pixels(camera->format == KILN_NV12 ? KILN_BGR : KILN_RGB,
                             camera->order == KILN_ORDER_SAME ? KILN_ORDER_RGB : camera->order,
                             &plan.mapping));
    plan.mapping.pixel_bytes = 1;
  } else {
    KILN_TRY(kiln_map_pixels(camera->format, camera->order, &plan.mapping));
  }
  const size_t channels = plan.mapping.tensor_channels;
  const size_t count = kiln_times3(camera->output_height, camera->output_width, channels);
  if (count == 0) return kiln_empty_run("a camera frame", "output_width or output_height");
  const kiln_buffer output =
      kiln_floats("output (output_height x output_width x channels)", camera->output, count);
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(plan_frame(&plan, output));
  orient(&plan, own.rotation, own.mirror);
  KILN_TRY(place(&plan));
  const kiln_rectangle frame = plan.placement.frame;
  plan.antialias = own.antialias && (frame.width > plan.columns || frame.height > plan.rows);
  if (!select_kernels(table, &plan)) return KILN_UNSUPPORTED;
  for (size_t c = 0; c < channels; c++) {
    plan.mean[c] = camera->mean != NULL ? camera->mean[c] : 0.0f;
    plan.scale[c] = camera->scale != NULL ? camera->scale[c] : 1.0f;
    plan.fill[c] = camera->fill != NULL ? camera->fill[c] : 0.0f;
  }
  kiln_camera_draw(&plan);
  if (camera->placement != NULL) *camera->placement = plan.placement;
  if (own.to_frame != NULL) map_to_frame(&plan, own.to_frame);
  return KILN_OK;
}

kiln_status kiln_f32_camera_to_tensor(const kiln_table* table,
                                      const kiln_f32_camera_to_tensor_args* args) {
  KILN_REQUIRE(args);
  const kiln_f32_frame_to_tensor_args frame = {.size = sizeof frame, .camera = *args};
  return kiln_f32_frame_to_tensor(table, &frame);
}
