// The cache of keys or values: a past that comes in, and a present that goes out.
#include <kiln/copy.h>
#include <string.h>

#include "operators/attention/shared.h"

static kiln_status copy_entry(const run_state* state, const tensor* from, size_t entry,
                              size_t length, const tensor* to, size_t place) {
  const tensor input = sliced(sliced(*from, BATCH, entry, 1), LENGTH, 0, length);
  const tensor output = sliced(sliced(*to, BATCH, entry, 1), LENGTH, place, length);
  if (length == 0) return KILN_OK;
  return kiln_copy(NULL, &(kiln_copy_args){.size = sizeof(kiln_copy_args),
                                           .element_bytes = sizeof(float),
                                           .input = address_of(state, &input),
                                           .shape = kiln_shape_of(&input),
                                           .output = address_of(state, &output),
                                           .output_strides = output.strides,
                                           .threads = state->threads});
}

static void clear_from(float* cache, const tensor* shape, size_t entry, size_t place) {
  const size_t* sizes = shape->sizes;
  for (size_t head = entry * sizes[HEADS]; head < (entry + 1) * sizes[HEADS]; head++) {
    memset(cache + (head * sizes[LENGTH] + place) * sizes[SIZE], 0,
           (sizes[LENGTH] - place) * sizes[SIZE] * sizeof(float));
  }
}

// A caller may bind one buffer as both the past and the present. Only the fresh places move then.
static kiln_status run_cache(const step* self, const run_state* state) {
  const tensor *past = &self->inputs[0], *fresh = &self->inputs[1], *present = &self->output;
  float* cache = address_of(state, present);
  const bool is_shared = address_of(state, past) == cache && same_sizes(past, present);
  kiln_status status = KILN_OK;
  for (size_t entry = 0; entry < present->sizes[BATCH] && status == KILN_OK; entry++) {
    const size_t kept = (size_t)self->kept_places[entry], added = fresh->sizes[LENGTH];
    if (!is_shared) {
      clear_from(cache, present, entry, kept + added);
      status = copy_entry(state, past, entry, kept, present, 0);
    }
    if (status == KILN_OK) status = copy_entry(state, fresh, entry, added, present, kept);
  }
  return status;
}

tensor emit_cache(planner* planning, size_t index, tensor past, tensor fresh, const ptrdiff_t* kept,
                  size_t capacity) {
  tensor shape = fresh;
  shape.sizes[LENGTH] = past.sizes[LENGTH];
  REQUIRE(past.storage == NULL || same_sizes(&past, &shape),
          "the past has shape %s, but the new %s are %s, as [batch, heads, length, size]",
          text_of(&past).text, index == PRESENT_KEY ? "keys" : "values", text_of(&fresh).text);
  for (size_t entry = 0; entry < fresh.sizes[BATCH]; entry++) {
    REQUIRE((size_t)kept[entry] <= past.sizes[LENGTH],
            "entry %zu of the batch needs %td past positions, but the past has shape %s", entry,
            kept[entry], text_of(&past).text);
  }
  shape.sizes[LENGTH] = capacity;
  const tensor present = new_temporary(planning, &shape, dense_layout());
  emit(planning,
       (step){.run = run_cache, .inputs = {past, fresh}, .output = present, .kept_places = kept});
  if (index < planning->node->output_count) set_output_view(planning, index, present);
  return present;
}

tensor emit_growing_cache(planner* planning, size_t index, tensor past, tensor fresh) {
  if (past.storage == NULL && index >= planning->node->output_count) return fresh;
  const size_t length = past.sizes[LENGTH];
  const ptrdiff_t* kept = for_each_entry(planning, fresh.sizes[BATCH], (ptrdiff_t)length);
  return emit_cache(planning, index, past, fresh, kept, length + fresh.sizes[LENGTH]);
}
