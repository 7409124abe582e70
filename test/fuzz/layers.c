// Any bytes as a layers file: either a message that names the file, or layers that survive being
// written and read again.
#include <stdlib.h>
#include <string.h>

#include "dispatch/profile_text.h"
#include "tune_layers_file.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kiln_layers layers = {0};
  const bool parsed = kiln_layers_parse(&layers, "fuzzed", (const char*)data, size);
  if (parsed ? layers.count == 0 : strstr(layers.error, "fuzzed") == NULL) abort();
  for (size_t i = 0; i < layers.count; i++) {
    char name[KILN_LAYER_NAME_BYTES];
    char again[KILN_LAYER_NAME_BYTES];
    kiln_layer shape;
    kiln_layer_key(&layers.shapes[i], name);
    if (kiln_layer_parse((kiln_text){name, strlen(name)}, &shape) != NULL) abort();
    kiln_layer_key(&shape, again);
    if (strcmp(name, again) != 0) abort();
  }
  free(layers.shapes);
  return 0;
}
