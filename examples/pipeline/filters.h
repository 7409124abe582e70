// The convolutions that draw a picture's edges in ink. All are NCHW and keep the picture's size.
#ifndef PIPELINE_FILTERS_H
#define PIPELINE_FILTERS_H

#include <kiln/kiln.h>

enum { COLOURS = 3, FEATURES = 8 };  // the colours, then edges in five directions

kiln_f32_conv2d_desc filter_blur(void);     // depthwise 5x5
kiln_f32_conv2d_desc filter_sharpen(void);  // depthwise 3x3
kiln_f32_conv2d_desc filter_edges(void);    // colours to features, with ReLU
kiln_f32_conv2d_desc filter_ink(void);      // features to colours, by Winograd

#endif  // PIPELINE_FILTERS_H
