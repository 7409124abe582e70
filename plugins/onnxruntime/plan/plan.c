#include "plan/plan.h"

#include "support/system.h"

void* address_of(const run_state* state, const tensor* of) {
  const storage* in = of->storage;
  if (in == NULL) return NULL;
  if (state->is_for_sizing) return (void*)in;  // says only that the tensor is there
  char* start = in->place == IN_ARENA    ? state->arena + in->position
                : in->place == IN_INPUT  ? (char*)state->inputs[in->position]
                : in->place == IN_OUTPUT ? state->outputs[in->position]
                                         : in->known;
  // An empty tensor may have no memory at all.
  return start != NULL ? start + of->offset * (ptrdiff_t)in->element_bytes : NULL;
}

void run_plan(const plan* steps, const run_state* state, bool is_timed) {
  for (const step* each = steps->first_step; each != NULL; each = each->next) {
    const uint64_t start = is_timed ? nanoseconds_now() : 0;
    const kiln_status status = each->run(each, state);
    if (status != KILN_OK) blame_node(each->node->op_type, each->node->name);
    check_kiln(status);
    if (is_timed) {
      each->time->nanoseconds += nanoseconds_now() - start;
      each->time->runs += each->next == NULL || each->next->time != each->time;
    }
  }
}
