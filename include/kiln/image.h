// Eight-bit pixels to a normalised tensor.
#ifndef KILN_IMAGE_H
#define KILN_IMAGE_H

#include <kiln/base.h>

typedef enum {
  KILN_GRAY,
  KILN_RGB,
  KILN_BGR,
  KILN_RGBA,
  KILN_BGRA,
  KILN_NV12,  // luma, then pairs of U and V; for kiln/camera.h alone
  KILN_NV21   // likewise, with V first
} kiln_pixel_format;
typedef enum { KILN_ORDER_SAME, KILN_ORDER_RGB, KILN_ORDER_BGR } kiln_channel_order;

// Alpha is dropped. Every ISA gives the same bits. An empty image is a no-op.
//
// `mean` and `scale` are in pixel units. For torchvision's mean m and deviation s, which apply to
// pixels divided by 255, pass mean = 255 * m and scale = 1 / (255 * s).
typedef struct {
  const uint8_t* pixels;
  size_t width, height, row_stride;  // row_stride is in bytes; 0: rows are packed
  kiln_pixel_format format;
  kiln_channel_order order;  // of the tensor; gray with RGB or BGR gives three channels
  kiln_layout layout;
  const float *mean, *scale;  // per tensor channel: (pixel - mean) * scale; NULL is 0 and 1
  float* output;
  const kiln_threads* threads;
} kiln_f32_image_to_tensor_args;

KILN_API kiln_status kiln_f32_image_to_tensor(const kiln_table* table,
                                              const kiln_f32_image_to_tensor_args* args);

#endif  // KILN_IMAGE_H
