// What pixel formats and channel orders mean.
#ifndef KILN_OPERATORS_PIXELS_H
#define KILN_OPERATORS_PIXELS_H

#include <kiln/image.h>

#include "support/error.h"

typedef struct {
  size_t pixel_bytes, tensor_channels;
  bool reverse;  // the first byte of a pixel becomes the last channel
} kiln_pixel_mapping;

static inline kiln_status kiln_map_pixels(kiln_pixel_format format, kiln_channel_order order,
                                          kiln_pixel_mapping* mapping) {
  if ((unsigned)format > KILN_BGRA) {
    return KILN_INVALID(
        "format is %d; it must be KILN_GRAY, KILN_RGB, KILN_BGR, KILN_RGBA or KILN_BGRA",
        (int)format);
  }
  if ((unsigned)order > KILN_ORDER_BGR) {
    return KILN_INVALID("order is %d; it must be KILN_ORDER_SAME, KILN_ORDER_RGB or KILN_ORDER_BGR",
                        (int)order);
  }
  const bool gray = format == KILN_GRAY;
  const bool blue_first = format == KILN_BGR || format == KILN_BGRA;
  mapping->pixel_bytes = gray ? 1 : format == KILN_RGB || format == KILN_BGR ? 3 : 4;
  mapping->tensor_channels = gray && order == KILN_ORDER_SAME ? 1 : 3;
  mapping->reverse = !gray && order == (blue_first ? KILN_ORDER_RGB : KILN_ORDER_BGR);
  return KILN_OK;
}

#endif  // KILN_OPERATORS_PIXELS_H
