#include "plan/planner.h"

#include <kiln/copy.h>
#include <string.h>

#include "plan/arena.h"

static storage* new_storage(planner* planning, storage fields) {
  storage* added = TAKE(&planning->plan->memory, storage, 1);
  *added = fields;
  return added;
}

static tensor new_tensor(planner* planning, tensor shape, layout order, size_t element_bytes,
                         bool is_known) {
  make_dense(&shape, order);
  const size_t bytes = count_of(&shape) * element_bytes;
  shape.storage = new_storage(planning, (storage){.element_bytes = element_bytes, .bytes = bytes});
  if (is_known) {
    shape.storage->place = KNOWN;
    shape.storage->known = TAKE(&planning->plan->memory, char, bytes);
  }
  return shape;
}

static tensor known_tensor(planner* planning, tensor shape, const void* data, element_type type) {
  make_dense(&shape, dense_layout());
  shape.storage = new_storage(
      planning,
      (storage){.place = KNOWN, .known = (void*)data, .element_bytes = element_bytes(type)});
  return shape;
}

static tensor* tensor_of(planner* planning, const value* of) {
  tensor* placed = &planning->values[of->index].tensor;
  if (placed->storage == NULL && of->is_constant) {
    tensor shape = {.rank = 0};
    for (size_t i = 0; i < of->rank; i++) append_axis(&shape, (size_t)of->sizes[i], 0);
    *placed = known_tensor(planning, shape, of->data, of->type);
  }
  return placed;
}

tensor input_tensor(planner* planning, size_t index) {
  const value* input = index < planning->node->input_count ? planning->node->inputs[index] : NULL;
  return input != NULL ? *tensor_of(planning, input) : (tensor){.storage = NULL};
}

static tensor copied(planner* planning, tensor from, layout order) {
  const tensor to =
      new_tensor(planning, from, order, from.storage->element_bytes, from.storage->place == KNOWN);
  emit_copy(planning, from, to);
  return to;
}

tensor in_layout(planner* planning, tensor from, layout order) {
  return from.storage == NULL || row_stride(&from, order) ? from : copied(planning, from, order);
}

tensor input_in_layout(planner* planning, size_t index, layout order) {
  const tensor from = input_tensor(planning, index);
  if (from.storage == NULL || row_stride(&from, order)) return from;
  tensor* copy = &planning->values[planning->node->inputs[index]->index].copy;
  if (copy->storage == NULL || !row_stride(copy, order)) *copy = copied(planning, from, order);
  return *copy;
}

const void* known_elements(planner* planning, tensor from) {
  if (from.storage->place != KNOWN) fail(ORT_FAIL, "an input is not known while planning");
  from = in_layout(planning, from, dense_layout());
  return address_of(&(run_state){0}, &from);
}

integers input_integers(planner* planning, size_t index) {
  const tensor from = input_tensor(planning, index);
  if (from.storage == NULL) return (integers){0};
  return (integers){count_of(&from), known_elements(planning, from)};
}

tensor new_temporary(planner* planning, const tensor* shape, layout order) {
  return new_tensor(planning, *shape, order, element_bytes(planning->node->outputs[0]->type),
                    false);
}

tensor new_known(planner* planning, const tensor* shape, layout order) {
  return new_tensor(planning, *shape, order, sizeof(float), true);
}

tensor new_known_integers(planner* planning, const tensor* shape) {
  return new_tensor(planning, *shape, dense_layout(), sizeof(int64_t), true);
}

tensor new_temporary_like(planner* planning, const tensor* other) {
  return new_tensor(planning, *other, dense_layout(), other->storage->element_bytes, false);
}

static tensor room_for(planner* planning, const value* output, const tensor* shape, layout order) {
  tensor* room = &planning->values[output->index].tensor;
  if (room->storage != NULL) return *room;  // a Concat, of which a part came first
  const home* belongs = &planning->homes[output->index];
  if (belongs->whole != NULL && !planning->is_rehearsal) {
    const tensor* whole_shape = &planning->homes[belongs->whole->index].shape;
    const tensor whole = room_for(planning, belongs->whole, whole_shape, layout_of(whole_shape));
    *room = sliced(whole, belongs->axis, belongs->start, shape->sizes[belongs->axis]);
    if (row_stride(room, order)) return *room;
  }
  *room = new_tensor(planning, *shape, order, element_bytes(output->type), is_integer(output));
  room->storage->made_for = output;
  return *room;
}

tensor new_output(planner* planning, const tensor* shape, layout order) {
  return room_for(planning, planning->node->outputs[0], shape, order);
}

void set_output_view(planner* planning, size_t index, tensor view) {
  planning->values[planning->node->outputs[index]->index].tensor = view;
}

static kiln_status run_copy(const step* self, const run_state* state) {
  return kiln_copy(NULL, &(kiln_copy_args){.size = sizeof(kiln_copy_args),
                                           .element_bytes = self->output.storage->element_bytes,
                                           .input = address_of(state, &self->inputs[0]),
                                           .shape = kiln_shape_of(&self->inputs[0]),
                                           .output = address_of(state, &self->output),
                                           .output_strides = self->output.strides,
                                           .threads = state->threads});
}

void emit(planner* planning, step added) {
  if (count_of(&added.output) == 0) return;
  added.node = planning->node;
  if (added.output.storage->place == KNOWN) {
    check_kiln(added.run(&added, &(run_state){0}));
    return;
  }
  // Kiln can tell two slices of one tensor apart, but not a slice from a reversed or permuted one.
  for (tensor* input = added.inputs; input < added.inputs + MOST_STEP_INPUTS; input++) {
    if (input->storage == added.output.storage && !same_strides(input, &added.output)) {
      *input = copied(planning, *input, layout_of(input));
    }
  }
  added.time = added.run == run_copy ? &added.node->copy_time : &added.node->own_time;
  step* kept = TAKE(&planning->plan->memory, step, 1);
  *kept = added;
  planning->last_step = planning->end_of_steps;
  *planning->end_of_steps = kept;
  planning->end_of_steps = &kept->next;
}

void emit_copy(planner* planning, tensor from, tensor to) {
  emit(planning, (step){.run = run_copy, .inputs = {from}, .output = to});
}

void emit_zeros(planner* planning, tensor to) {
  const tensor zero = new_known(planning, &(tensor){.rank = 0}, dense_layout());
  emit_copy(planning, broadcast_to(&zero, &to), to);
}

const step* latest_step(const planner* planning) { return *planning->last_step; }

void withdraw_latest_step(planner* planning) {
  planning->end_of_steps = planning->last_step;
  *planning->end_of_steps = NULL;
}

void need_workspace(planner* planning, size_t bytes) {
  if (bytes > planning->plan->workspace_bytes) planning->plan->workspace_bytes = bytes;
}

// A setting is copied, since the plan outlives the run.
static tensor place_input(planner* planning, size_t index, const given_input* given) {
  const value* input = planning->graph->inputs[index];
  tensor placed = given->shape;
  if (!input->is_setting) {
    make_dense(&placed, dense_layout());
    placed.storage = new_storage(planning, (storage){.place = IN_INPUT,
                                                     .position = index,
                                                     .element_bytes = element_bytes(input->type)});
    return placed;
  }
  placed = new_tensor(planning, placed, dense_layout(), element_bytes(input->type), true);
  if (input->type == TYPE_INT32) {
    int64_t* wide = placed.storage->known;
    for (size_t i = 0; i < count_of(&placed); i++) wide[i] = ((const int32_t*)given->data)[i];
  } else if (placed.storage->bytes > 0) {
    memcpy(placed.storage->known, given->data, placed.storage->bytes);
  }
  return placed;
}

static tensor narrowed_to_int32(planner* planning, tensor from) {
  const int64_t* wide = known_elements(planning, from);
  const tensor to = new_tensor(planning, from, dense_layout(), sizeof(int32_t), true);
  for (size_t i = 0; i < count_of(&to); i++) ((int32_t*)to.storage->known)[i] = (int32_t)wide[i];
  return to;
}

// A result that is dense and fills its storage is computed in ONNX Runtime's own tensor.
static void place_output(planner* planning, size_t index) {
  const value* output = planning->graph->outputs[index];
  tensor result = *tensor_of(planning, output);
  if (output->type == TYPE_INT32) result = narrowed_to_int32(planning, result);
  tensor* placed = &planning->plan->outputs[index];
  *placed = result;
  const storage* in = result.storage;
  if (in->place != IN_ARENA || !row_stride(&result, dense_layout()) ||
      count_of(&result) * in->element_bytes != in->bytes) {
    *placed = new_tensor(planning, result, dense_layout(), in->element_bytes, false);
    emit_copy(planning, result, *placed);
  }
  placed->storage->place = IN_OUTPUT;
  placed->storage->position = index;
}

static void walk(planner* planning, const given_input* inputs, lowering lower) {
  const graph* from = planning->graph;
  plan* into = planning->plan;
  into->outputs = TAKE(&into->memory, tensor, from->output_count);
  planning->last_step = planning->end_of_steps = &into->first_step;
  memset(planning->values, 0, from->value_count * sizeof *planning->values);
  for (size_t i = 0; i < from->input_count; i++) {
    if (from->inputs[i]->is_constant) continue;
    planning->values[from->inputs[i]->index].tensor = place_input(planning, i, &inputs[i]);
  }
  FOR_EACH_NODE(each, from) {
    planning->node = each;
    blame_node(each->op_type, each->name);
    lower(planning, each);
    for (size_t i = 0; i < from->output_count; i++) {
      if (from->outputs[i]->producer == each) place_output(planning, i);
    }
  }
  blame_node(NULL, NULL);
}

static void release_plan(void* rehearsed) { pool_release(&((plan*)rehearsed)->memory); }

// Where a tensor should be written depends on the Concat that comes after it. So a graph that has
// one is planned twice, and the first plan is thrown away.
void make_plan(plan* into, graph* from, const options* chosen, const given_input* inputs,
               lowering lower) {
  plan* rehearsed = TAKE(&into->memory, plan, 1);
  *pool_hold(&into->memory, release_plan) = rehearsed;
  planner planning = {
      .graph = from,
      .options = chosen,
      .sizing = {.is_for_sizing = true, .threads = &(kiln_threads){chosen->threads}},
      .values = TAKE(&rehearsed->memory, placed_value, from->value_count),
      .homes = TAKE(&rehearsed->memory, home, from->value_count)};
  FOR_EACH_NODE(each, from) {
    planning.is_rehearsal |= each->operation == OP_CONCAT && !is_integer(each->outputs[0]);
  }
  if (planning.is_rehearsal) {
    planning.plan = rehearsed;
    walk(&planning, inputs, lower);
    planning.is_rehearsal = false;
  }
  planning.plan = into;
  walk(&planning, inputs, lower);
  lay_out_arena(into, &rehearsed->memory);
  release_plan(rehearsed);
}
