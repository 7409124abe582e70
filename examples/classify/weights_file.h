// The file that export/weights_file.py writes; docs/networks.md describes it. Little-endian.
#ifndef CLASSIFY_WEIGHTS_FILE_H
#define CLASSIFY_WEIGHTS_FILE_H

#include <kiln/base.h>
#include <stdio.h>

enum { WEIGHTS_VERSION = 1, BUFFER_COUNT = 4, LABEL_BYTES = 128 };
enum { LAYER_CONV, LAYER_MAX_POOL, LAYER_GLOBAL_POOL, LAYER_FULLY_CONNECTED };

typedef struct {
  char title[64];
  uint32_t side, layer_count, class_count;
  float mean[3], scale[3];  // of R, G and B, in pixel units
} network_record;

// Buffer 0 holds the picture and is never written; as a residual it stands for none.
typedef struct {
  char name[32];
  uint32_t kind, input, residual, output;
  uint32_t output_channels, groups, kernel, stride;  // padding is kernel / 2
  kiln_clamp clamp;
} layer_record;

// Checks the version and the checksum, and leaves the file at its network_record. On failure,
// returns NULL and points `problem` at the reason.
FILE* weights_file_open(const char* path, const char** problem);

#endif  // CLASSIFY_WEIGHTS_FILE_H
