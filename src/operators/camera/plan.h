// A checked request to turn a frame into a tensor. camera.c makes it and resize.c carries it out.
#ifndef KILN_OPERATORS_CAMERA_PLAN_H
#define KILN_OPERATORS_CAMERA_PLAN_H

#include <kiln/camera.h>
#include <kiln/kernels.h>

#include "operators/pixels.h"

typedef struct {
  const kiln_f32_camera_to_tensor_args* args;
  kiln_pixel_mapping mapping;
  size_t row_stride;
  const uint8_t* chroma;  // NULL unless the frame is NV12 or NV21
  size_t chroma_stride;
  kiln_yuv_matrix matrix;
  kiln_placement placement;
  float mean[3], scale[3], fill[3];
  const kiln_f32_resize_row_kernel* sample;
  const kiln_f32_resize_blend_kernel* blend;
} kiln_camera_plan;

// Writes the whole tensor.
void kiln_camera_resize(const kiln_camera_plan* plan);

#endif  // KILN_OPERATORS_CAMERA_PLAN_H
