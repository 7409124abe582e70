// A list of layers in NHWC, over a few reused buffers and one workspace.
#ifndef CLASSIFY_NETWORK_H
#define CLASSIFY_NETWORK_H

#include <kiln/kiln.h>

#include "weights_file.h"

typedef struct {
  size_t side, channels;
} shape;

typedef struct {
  layer_record record;
  shape input, output;
  kiln_f32_conv* conv;
  kiln_f32_linear* linear;
  const kiln_conv2d_plan* plan;  // NULL for pooling
  double seconds;                // of its fastest run
} layer;

// The caller sets the first two fields and zeroes the rest.
typedef struct {
  const kiln_threads* threads;
  kiln_conv_algorithm algorithm;

  network_record record;
  layer* layers;
  char (*labels)[LABEL_BYTES];
  float* buffers[BUFFER_COUNT];  // the caller fills buffers[0] with the normalised picture
  size_t buffer_bytes[BUFFER_COUNT];
  const float* logits;
  void* workspace;
  size_t workspace_bytes;
  double create_seconds;  // planning and packing, without reading the file
} network;

// These return NULL, or the reason that they failed. Free the network even after a failed load.
const char* network_load(network* net, const char* path);
const char* network_run(network* net);  // allocates nothing
void network_free(network* net);

double seconds_now(void);

#endif  // CLASSIFY_NETWORK_H
