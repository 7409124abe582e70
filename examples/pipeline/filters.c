#include "filters.h"

#include <math.h>

static const float binomial3[] = {1 / 4.f, 2 / 4.f, 1 / 4.f};
static const float binomial5[] = {1 / 16.f, 4 / 16.f, 6 / 16.f, 4 / 16.f, 1 / 16.f};
enum { CENTRE = 4 };  // of a 3x3 kernel

static float smooth3(size_t tap) { return binomial3[tap / 3] * binomial3[tap % 3]; }

static kiln_f32_conv2d_desc same_size(size_t inputs, size_t outputs, size_t groups, size_t size,
                                      const float* weights) {
  const size_t pad = size / 2;
  return (kiln_f32_conv2d_desc){.layout = KILN_NCHW,
                                .input_channels = inputs,
                                .output_channels = outputs,
                                .groups = groups,
                                .kernel_height = size,
                                .kernel_width = size,
                                .pad_top = pad,
                                .pad_left = pad,
                                .pad_bottom = pad,
                                .pad_right = pad,
                                .weights = weights};
}

kiln_f32_conv2d_desc filter_blur(void) {
  static float weights[COLOURS * 25];
  for (size_t i = 0; i < COLOURS * 25; i++) weights[i] = binomial5[i / 5 % 5] * binomial5[i % 5];
  return same_size(COLOURS, COLOURS, COLOURS, 5, weights);
}

kiln_f32_conv2d_desc filter_sharpen(void) {
  static float weights[COLOURS * 9];
  for (size_t i = 0; i < COLOURS * 9; i++)
    weights[i] = (i % 9 == CENTRE ? 3 : 0) - 2 * smooth3(i % 9);
  return same_size(COLOURS, COLOURS, COLOURS, 3, weights);
}

kiln_f32_conv2d_desc filter_edges(void) {
  static float weights[FEATURES][COLOURS][9], bias[FEATURES];
  static const kiln_clamp relu = {0, INFINITY};
  for (size_t colour = 0; colour < COLOURS; colour++) weights[colour][colour][CENTRE] = 1;
  for (size_t edge = COLOURS; edge < FEATURES; edge++) {
    const float angle = 6.2831853f * (float)edge / (FEATURES - COLOURS);
    for (int i = 0; i < COLOURS * 9; i++) {
      const int tap = i % 9, x = tap % 3 - 1, y = tap / 3 - 1;
      weights[edge][i / 9][tap] = smooth3(tap) * (x * cosf(angle) + y * sinf(angle));
    }
    bias[edge] = -0.02f;  // so that ReLU drops faint edges
  }
  kiln_f32_conv2d_desc desc = same_size(COLOURS, FEATURES, 1, 3, weights[0][0]);
  desc.bias = bias;
  desc.clamp = &relu;
  desc.algorithm = KILN_CONV_DIRECT;
  return desc;
}

kiln_f32_conv2d_desc filter_ink(void) {
  static float weights[COLOURS][FEATURES][9];
  for (size_t colour = 0; colour < COLOURS; colour++) {
    weights[colour][colour][CENTRE] = 1;
    for (size_t edge = COLOURS; edge < FEATURES; edge++) {
      for (size_t tap = 0; tap < 9; tap++) weights[colour][edge][tap] = -2.5f * smooth3(tap);
    }
  }
  kiln_f32_conv2d_desc desc = same_size(FEATURES, COLOURS, 1, 3, weights[0][0]);
  desc.algorithm = KILN_CONV_WINOGRAD;
  return desc;
}
