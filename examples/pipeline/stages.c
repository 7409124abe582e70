#include "stages.h"

#include <math.h>

#include "filters.h"

static double input_at(const job* work, size_t channel, size_t y, size_t x) {
  const picture* image = work->image;
  if (y >= image->height || x >= image->width) return 0;  // padding; also wrapped negatives
  return work->input[(channel * image->height + y) * image->width + x];
}

static double clamped(double value, const kiln_clamp* clamp) {
  return clamp ? fmin(fmax(value, clamp->min), clamp->max) : value;
}

// ---- Image to tensor

static kiln_status prepare_tensor(job* work) {
  work->kernels[0] = (const kiln_kernel*)kiln_select_f32_image(
      work->table, 3, COLOURS, KILN_NCHW, work->image->height, work->image->width);
  return work->kernels[0] ? KILN_OK : KILN_UNSUPPORTED;
}

static kiln_status run_tensor(const job* work) {
  const float scale[COLOURS] = {1 / 255.f, 1 / 255.f, 1 / 255.f};
  const kiln_f32_image_to_tensor_args args = {.pixels = work->image->pixels,
                                              .width = work->image->width,
                                              .height = work->image->height,
                                              .format = KILN_RGB,
                                              .layout = KILN_NCHW,
                                              .scale = scale,
                                              .output = work->output};
  return kiln_f32_image_to_tensor(work->table, &args);
}

static double expected_tensor(const job* work, size_t channel, size_t y, size_t x) {
  return work->image->pixels[(y * work->image->width + x) * COLOURS + channel] / 255.0;
}

const stage_kind to_tensor = {prepare_tensor, run_tensor, expected_tensor};

// ---- Convolution

static kiln_status prepare_convolution(job* work) {
  work->desc.height = work->image->height;
  work->desc.width = work->image->width;
  const kiln_status status = kiln_f32_conv2d_create(work->table, &work->desc, &work->conv);
  if (status != KILN_OK) return status;
  const kiln_kernel* const* kernels = kiln_f32_conv2d_plan(work->conv)->kernels;
  const size_t room = sizeof work->kernels / sizeof(kiln_kernel*) - 1;
  for (size_t i = 0; i < room && kernels[i] != NULL; i++) work->kernels[i] = kernels[i];
  return KILN_OK;
}

static kiln_status run_convolution(const job* work) {
  const kiln_f32_conv2d_args args = {.batch = 1,
                                     .height = work->image->height,
                                     .width = work->image->width,
                                     .input = work->input,
                                     .output = work->output};
  return kiln_f32_conv2d_run(work->conv, &args);
}

static double expected_convolution(const job* work, size_t channel, size_t y, size_t x) {
  const kiln_f32_conv2d_desc* desc = &work->desc;
  const size_t size = desc->kernel_width, inputs = desc->input_channels / desc->groups;
  const size_t first_input = channel / (desc->output_channels / desc->groups) * inputs;
  const float* weight = desc->weights + channel * inputs * size * size;
  double sum = desc->bias ? desc->bias[channel] : 0;
  for (size_t input = first_input; input < first_input + inputs; input++) {
    for (size_t tap = 0; tap < size * size; tap++) {
      sum +=
          *weight++ * input_at(work, input, y + tap / size - size / 2, x + tap % size - size / 2);
    }
  }
  return clamped(sum, desc->clamp);
}

const stage_kind convolution = {prepare_convolution, run_convolution, expected_convolution};

// ---- Scale

static const float gains[COLOURS] = {275, 265, 250}, offsets[COLOURS] = {6, 3, 0};
static const kiln_clamp levels = {0, 255};

static kiln_status prepare_levels(job* work) {
  work->kernels[0] = (const kiln_kernel*)kiln_select_f32_scale(
      work->table, KILN_NCHW, COLOURS, work->image->height * work->image->width);
  return work->kernels[0] ? KILN_OK : KILN_UNSUPPORTED;
}

static kiln_status run_levels(const job* work) {
  const kiln_f32_scale_args args = {.outer = 1,
                                    .channels = COLOURS,
                                    .inner = work->image->height * work->image->width,
                                    .input = work->input,
                                    .scale = gains,
                                    .bias = offsets,
                                    .output = work->output,
                                    .clamp = &levels};
  return kiln_f32_scale(work->table, &args);
}

static double expected_levels(const job* work, size_t channel, size_t y, size_t x) {
  return clamped(input_at(work, channel, y, x) * gains[channel] + offsets[channel], &levels);
}

const stage_kind to_levels = {prepare_levels, run_levels, expected_levels};
