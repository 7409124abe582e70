// A camera frame to a network's input in one pass: colour conversion, resizing, rotation and
// normalisation.
#ifndef KILN_CAMERA_H
#define KILN_CAMERA_H

#include <kiln/image.h>

// What to do when the frame and the tensor differ in shape. Sizes round to the nearest pixel.
typedef enum {
  KILN_FIT_STRETCH,   // each axis has its own scale
  KILN_FIT_CROP,      // the centre of the frame covers the tensor
  KILN_FIT_LETTERBOX  // the whole frame lies in the centre of the tensor, between two bars
} kiln_fit;

// How NV12 and NV21 encode colour. Video range puts black at 16 and white at 235.
typedef enum {
  KILN_BT601_VIDEO,  // what OpenCV's cvtColor assumes
  KILN_BT601_FULL,   // JPEG
  KILN_BT709_VIDEO,
  KILN_BT709_FULL
} kiln_yuv_encoding;

typedef struct {
  size_t x, y, width, height;
} kiln_rectangle;

// The `frame` pixels became the `tensor` pixels. To map a detection back, for y likewise:
// frame.x + (x - tensor.x) * frame.width / tensor.width.
typedef struct {
  kiln_rectangle frame, tensor;
} kiln_placement;

// Resizing is bilinear with half-pixel centres and no antialiasing, as OpenCV's INTER_LINEAR, and
// within one pixel level of it. Neither the result nor a colour from NV12 is rounded to eight bits.
// Fields that kiln/image.h also has mean the same here. An empty tensor is a no-op; an empty frame
// is refused.
//
// Limits: widths and heights up to 2^20. Each thread needs about 33 KB of stack.
typedef struct {
  const uint8_t* pixels;  // of NV12 and NV21, the luma plane
  size_t width, height, row_stride;
  kiln_pixel_format format;
  kiln_channel_order order;  // for NV12 and NV21, KILN_ORDER_SAME is RGB
  kiln_layout layout;
  const float *mean, *scale;
  float* output;
  const kiln_threads* threads;

  size_t output_width, output_height;
  kiln_fit fit;
  kiln_rectangle region;      // the part of the frame to fit; all zero is the whole
  const float* fill;          // the bars, per tensor channel, in pixel units; NULL is black
  kiln_placement* placement;  // optional; receives where the picture landed

  // NV12 and NV21 alone: one pair of bytes for each 2x2 pixels, with odd sizes rounded up.
  const uint8_t* chroma;  // NULL: it starts `height` rows after `pixels`
  size_t chroma_stride;   // 0: the luma's stride, rounded up to even
  kiln_yuv_encoding encoding;
} kiln_f32_camera_to_tensor_args;

KILN_API kiln_status kiln_f32_camera_to_tensor(const kiln_table* table,
                                               const kiln_f32_camera_to_tensor_args* args);

typedef enum { KILN_ROTATE_0, KILN_ROTATE_90, KILN_ROTATE_180, KILN_ROTATE_270 } kiln_rotation;

// The same, as if the frame's region had first been rotated clockwise and then mirrored. `width`,
// `height`, `region` and the placement's `frame` still describe the frame as it lies in memory.
//
// Each thread needs about 85 KB of stack for a quarter turn.
typedef struct {
  size_t size;
  kiln_f32_camera_to_tensor_args camera;
  kiln_rotation rotation;
  bool mirror;  // swaps the tensor's left and right
  // Widens the filter by as much as an axis shrinks, so that every pixel counts. This is Pillow's
  // BILINEAR, and within one pixel level of it.
  bool antialias;
  // Optional; receives six floats m. The point (x, y) of the tensor, measured from its top left
  // corner, shows (m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]) of the frame.
  float* to_frame;
} kiln_f32_frame_to_tensor_args;

KILN_API kiln_status kiln_f32_frame_to_tensor(const kiln_table* table,
                                              const kiln_f32_frame_to_tensor_args* args);

#endif  // KILN_CAMERA_H
