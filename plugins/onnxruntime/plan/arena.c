#include "plan/arena.h"

#include <string.h>

enum { CACHE_LINE = 64 };

static size_t whole_lines(size_t bytes) {
  return (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static void note_use(storage* used, size_t time) {
  if (used == NULL) return;
  if (used->first_step == 0) used->first_step = time;
  used->last_step = time;
}

static size_t find_lifetimes(const plan* of) {
  size_t time = 0;
  for (const step* each = of->first_step; each != NULL; each = each->next) {
    note_use(each->output.storage, ++time);
    for (size_t i = 0; i < MOST_STEP_INPUTS; i++) note_use(each->inputs[i].storage, time);
  }
  return time;
}

// An input that ends its life in this step, and that the output can replace element for element.
static storage* replaceable_input(const step* each, size_t time) {
  const tensor* output = &each->output;
  for (size_t i = 0; each->works_in_place && i < MOST_STEP_INPUTS; i++) {
    storage* candidate = each->inputs[i].storage;
    bool fits = candidate != NULL && candidate->place == IN_ARENA && candidate->last_step == time &&
                candidate->bytes == output->storage->bytes;
    for (const tensor* input = each->inputs; input < each->inputs + MOST_STEP_INPUTS; input++) {
      if (input->storage != candidate) continue;
      fits &= input->offset == output->offset && same_sizes(input, output) &&
              same_strides(input, output);
    }
    if (fits) return candidate;
  }
  return NULL;
}

// The storages in use, in the order of their positions.
typedef struct {
  storage** at;
  size_t count;
} occupants;

static void evict_finished(occupants* live, size_t time) {
  size_t kept = 0;
  for (size_t i = 0; i < live->count; i++) {
    if (live->at[i]->last_step >= time) live->at[kept++] = live->at[i];
  }
  live->count = kept;
}

// The lowest gap that is large enough, which keeps the arena small and so in the cache.
static void place_lowest(occupants* live, storage* added, size_t lowest) {
  size_t index = 0;
  for (; index < live->count && lowest + added->bytes > live->at[index]->position; index++) {
    lowest = whole_lines(live->at[index]->position + live->at[index]->bytes);
  }
  added->position = lowest;
  memmove(&live->at[index + 1], &live->at[index], (live->count++ - index) * sizeof(storage*));
  live->at[index] = added;
}

static void place_over(occupants* live, storage* added, const storage* replaced) {
  added->position = replaced->position;
  for (size_t i = 0; i < live->count; i++) {
    if (live->at[i] == replaced) live->at[i] = added;
  }
}

void lay_out_arena(plan* of, pool* scratch) {
  occupants live = {.at = TAKE(scratch, storage*, find_lifetimes(of))};
  const size_t lowest = of->arena_bytes = whole_lines(of->workspace_bytes);
  size_t time = 0;
  for (const step* each = of->first_step; each != NULL; each = each->next) {
    storage* added = each->output.storage;
    if (added->first_step != ++time || added->place != IN_ARENA) continue;
    evict_finished(&live, time);
    const storage* replaced = replaceable_input(each, time);
    if (replaced != NULL) {
      place_over(&live, added, replaced);
    } else {
      place_lowest(&live, added, lowest);
    }
    const size_t end = added->position + added->bytes;
    if (end > PTRDIFF_MAX / 2) fail(ORT_FAIL, "out of memory: the tensors are too large");
    if (end > of->arena_bytes) of->arena_bytes = end;
  }
}
