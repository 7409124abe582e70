#include "provider/defaults.h"

#include <stdlib.h>
#include <string.h>

typedef struct default_input {
  size_t index;  // among the region's inputs
  const value* value;
  size_t bytes;
  const void *original, *copy;
} default_input;

static const OrtValue* find_initializer(pool* owner, const OrtGraph* source, const char* name) {
  size_t count;
  check_ort(ort->Graph_GetNumInitializers(source, &count));
  const OrtValueInfo** all = TAKE(owner, const OrtValueInfo*, count);
  check_ort(ort->Graph_GetInitializers(source, all, count));
  for (size_t i = 0; i < count; i++) {
    const char* candidate;
    const OrtValue* found;
    check_ort(ort->GetValueInfoName(all[i], &candidate));
    if (strcmp(candidate, name) != 0) continue;
    check_ort(ort->ValueInfo_GetInitializerValue(all[i], &found));
    return found;
  }
  fail(ORT_FAIL, "the default of input %s is gone", name);
}

defaults keep_defaults(graph* region, const OrtGraph* source) {
  defaults kept = {.at = TAKE(&region->memory, default_input, region->input_count)};
  for (size_t i = 0; i < region->input_count; i++) {
    if (!region->inputs[i]->is_constant) continue;
    default_input* added = &kept.at[kept.count++];
    *added = (default_input){.index = i, .value = region->inputs[i]};
    const OrtValue* initializer = find_initializer(&region->memory, source, added->value->name);
    check_ort(ort->GetTensorSizeInBytes(initializer, &added->bytes));
    check_ort(ort->GetTensorData(initializer, &added->original));
    added->copy = memcpy(TAKE(&region->memory, char, added->bytes), added->original, added->bytes);
  }
  return kept;
}

#include <stdio.h>
bool are_defaults(const defaults* kept, const given_input* inputs) {
  for (const default_input* each = kept->at; each < kept->at + kept->count; each++) {
    const given_input* given = &inputs[each->index];
    if (getenv("DBG")) fprintf(stderr, "%zu %p %p\n", each->bytes, each->original, given->data);
    if (memcmp(given->data, each->copy, each->bytes) != 0) return false;
  }
  return true;
}
