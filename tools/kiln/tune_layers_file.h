// Reads a user's convolutions from the output of KILN_LOG=1, or from CSV. See docs/tuning.md.
#ifndef KILN_CLI_TUNE_LAYERS_FILE_H
#define KILN_CLI_TUNE_LAYERS_FILE_H

#include "support/layer.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { KILN_LAYERS_MAX_BYTES = 64 << 20, KILN_LAYERS_MAX_COUNT = 4096 };

// Start from a zeroed one, and free `shapes` whatever happens.
typedef struct {
  kiln_layer* shapes;  // distinct, in the order in which they first appear
  size_t count;
  uint16_t sorted[KILN_LAYERS_MAX_COUNT];  // indices of `shapes`, in an order for searching
  char error[1024];
} kiln_layers;

// These add to `layers`, or set its error. `name` stands for the text in messages.
bool kiln_layers_parse(kiln_layers* layers, const char* name, const char* text, size_t size);
bool kiln_layers_load(kiln_layers* layers, const char* path);

#ifdef __cplusplus
}
#endif

#endif  // KILN_CLI_TUNE_LAYERS_FILE_H
