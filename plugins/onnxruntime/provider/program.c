#include "provider/program.h"

#include <string.h>

#include "operators/operators.h"
#include "passes/passes.h"

void compile_program(program* into, const OrtGraph* source, const OrtNode* fused,
                     const options* chosen, bool trusts_defaults, pool* scratch) {
  graph* region = &into->graph;
  mutex_start(&into->lock);
  importer import = {.graph = region,
                     .scratch = scratch,
                     .operators = onnx_operators,
                     .trusts_defaults = trusts_defaults};
  import_region(&import, source, fused);
  simplify(region);
  recognise(region);
  recognise_attention(region);
  quantise(region);
  fold(region);
  fuse(region);
  choose_layout(region);
  FOR_EACH_NODE(each, region) {
    const bool is_quantised = each->operation == OP_QUANTISED_LINEAR;
    if (!trusts_defaults || !(is_quantised || has_constant_weights(each))) continue;
    blame_node(each->op_type, each->name);
    if (is_quantised) {
      pack_quantised_linear(region, each);
    } else if (each->operation == OP_CONV) {
      pack_conv(region, each, chosen);
    } else {
      pack_matmul(region, each, chosen);
    }
  }
  blame_node(NULL, NULL);
  keep_constants(region);
}

// The bytes of an input that decide a plan, besides its shape.
static size_t deciding_bytes(const value* input, const given_input* given) {
  if (!input->is_setting || input->is_constant) return 0;
  return count_of(&given->shape) * given_element_bytes(input->type);
}

static bool is_made_for(const shared_plan* candidate, const graph* region,
                        const given_input* inputs) {
  for (size_t i = 0; i < region->input_count; i++) {
    const size_t bytes = deciding_bytes(region->inputs[i], &inputs[i]);
    if (!same_sizes(&candidate->inputs[i].shape, &inputs[i].shape) ||
        (bytes > 0 && memcmp(candidate->inputs[i].data, inputs[i].data, bytes) != 0)) {
      return false;
    }
  }
  return true;
}

static void lose_user(shared_plan* shared) {
  if (shared == NULL || --shared->users > 0) return;
  pool_release(&shared->plan.memory);
  deallocate(shared);
}

typedef struct {
  program* program;
  const options* chosen;
  const given_input* inputs;
  shared_plan* made;
} request;

static void make_requested(void* context) {
  request* asked = context;
  graph* region = &asked->program->graph;
  shared_plan* made = allocate(sizeof *made);
  *made = (shared_plan){.users = 1};
  asked->made = made;
  made->inputs = TAKE(&made->plan.memory, given_input, region->input_count);
  for (size_t i = 0; i < region->input_count; i++) {
    const size_t bytes = deciding_bytes(region->inputs[i], &asked->inputs[i]);
    made->inputs[i].shape = asked->inputs[i].shape;
    if (bytes > 0) {
      made->inputs[i].data =
          memcpy(TAKE(&made->plan.memory, char, bytes), asked->inputs[i].data, bytes);
    }
  }
  make_plan(&made->plan, region, asked->chosen, asked->inputs, lower_node);
}

shared_plan* borrow_plan(program* from, const options* chosen, const given_input* inputs) {
  mutex_lock(&from->lock);
  size_t place = 0;
  while (place < KEPT_PLANS &&
         (from->kept[place] == NULL || !is_made_for(from->kept[place], &from->graph, inputs))) {
    place++;
  }
  if (place == KEPT_PLANS) {
    request asked = {from, chosen, inputs};
    if (!attempt(make_requested, &asked)) {
      lose_user(asked.made);
      mutex_unlock(&from->lock);
      fail_again();
    }
    lose_user(from->kept[--place]);
    from->kept[place] = asked.made;
  }
  shared_plan* found = from->kept[place];
  memmove(&from->kept[1], &from->kept[0], place * sizeof(shared_plan*));
  from->kept[0] = found;
  found->users++;
  mutex_unlock(&from->lock);
  return found;
}

void return_plan(program* to, shared_plan* borrowed) {
  mutex_lock(&to->lock);
  lose_user(borrowed);
  mutex_unlock(&to->lock);
}

static void report_time(const report* to, size_t region, const node* of, const char* kind,
                        const stopwatch* time) {
  if (time->runs > 0)
    report_step(to, region, of->name, kind, time->runs, (double)time->nanoseconds * 1e-9);
}

void report_times(const program* of, const report* to, size_t region) {
  FOR_EACH_NODE(each, &of->graph) {
    report_time(to, region, each, each->op_type, &each->own_time);
    report_time(to, region, each, "copy", &each->copy_time);
  }
}

void release_program(program* released) {
  for (size_t i = 0; i < KEPT_PLANS; i++) lose_user(released->kept[i]);
  pool_release(&released->graph.memory);
}
