// Each kind of stage as Kiln runs it, and as plain double-precision arithmetic.
#ifndef PIPELINE_STAGES_H
#define PIPELINE_STAGES_H

#include <kiln/kiln.h>

#include "picture.h"

// One stage on one table.
typedef struct {
  const picture* image;
  const kiln_table* table;
  const float* input;
  float* output;
  kiln_f32_conv2d_desc desc;      // of a convolution
  kiln_f32_conv2d* conv;          // likewise; for the caller to destroy
  const kiln_kernel* kernels[8];  // those that it runs; NULL-terminated
} job;

typedef struct {
  kiln_status (*prepare)(job* work);
  kiln_status (*run)(const job* work);
  double (*expected)(const job* work, size_t channel, size_t y, size_t x);
} stage_kind;

extern const stage_kind to_tensor;    // pixels to planes from 0 to 1
extern const stage_kind convolution;  // as job.desc says
extern const stage_kind to_levels;    // planes back to 0 to 255, a little warmer

#endif  // PIPELINE_STAGES_H
