// A checked request to turn a frame into a tensor. camera.c makes it and draw.c carries it out.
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

  // The picture is sampled along the frame's own rows, and turned as it is written.
  size_t columns, rows;          // that the frame's become
  bool flip_columns, flip_rows;  // the frame's last comes first
  bool transposed;               // the frame's rows are the tensor's columns
  bool antialias;                // and at least one axis shrinks

  // Those that the request does not need are NULL.
  const kiln_f32_resize_row_kernel* sample;
  const kiln_f32_resize_down_kernel* down;
  const kiln_f32_resize_across_kernel* across;
  const kiln_f32_resize_halve_kernel* halve;
  const kiln_f32_resize_reverse_kernel* reverse;
  const kiln_f32_resize_blend_kernel *blend, *blend_planes;
  const kiln_f32_transpose_kernel* transpose;
} kiln_camera_plan;

// Writes the whole tensor.
void kiln_camera_draw(const kiln_camera_plan* plan);

#endif  // KILN_OPERATORS_CAMERA_PLAN_H
