#include "provider/defaults.h"

#include <string.h>

// ONNX Runtime moves a tiny default after it has compiled, so that one is known by its bytes. A
// larger one stays where it is for the life of the session, and is known by its address as well.
// If a release did move it, runs would count as overridden: slower, and still right.
enum { COMPARED_BYTES = 256 };

typedef struct default_input {
  size_t index;  // among the region's inputs
  const value* value;
  size_t bytes;
  char start[COMPARED_BYTES];
} default_input;

static size_t compared_bytes(const default_input* of) {
  return of->bytes < COMPARED_BYTES ? of->bytes : COMPARED_BYTES;
}

defaults keep_defaults(graph* region) {
  defaults kept = {.at = TAKE(&region->memory, default_input, region->input_count)};
  for (size_t i = 0; i < region->input_count; i++) {
    const value* input = region->inputs[i];
    if (!input->is_constant) continue;
    default_input* added = &kept.at[kept.count++];
    *added =
        (default_input){i, input, (size_t)element_count(input) * given_element_bytes(input->type)};
    if (added->bytes > 0) memcpy(added->start, input->initializer, compared_bytes(added));
  }
  return kept;
}

static bool is_default(const default_input* kept, const given_input* given) {
  bool same = given->shape.rank == kept->value->rank;
  for (size_t i = 0; same && i < given->shape.rank; i++) {
    same = (int64_t)given->shape.sizes[i] == kept->value->sizes[i];
  }
  if (!same || kept->bytes == 0) return same;
  return (kept->bytes <= COMPARED_BYTES || given->data == kept->value->initializer) &&
         memcmp(given->data, kept->start, compared_bytes(kept)) == 0;
}

bool are_defaults(const defaults* kept, const given_input* inputs) {
  for (const default_input* each = kept->at; each < kept->at + kept->count; each++) {
    if (!is_default(each, &inputs[each->index])) return false;
  }
  return true;
}
