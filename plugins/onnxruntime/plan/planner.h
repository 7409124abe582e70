// Makes a plan: walks the graph with the real shapes in hand, and lets each operator add its steps.
#ifndef KILN_ORT_PLAN_PLANNER_H
#define KILN_ORT_PLAN_PLANNER_H

#include "plan/plan.h"
#include "support/options.h"

// What the planner knows of a value.
typedef struct {
  tensor tensor;
  tensor copy;  // the same elements in another layout, if a reader needed that
} placed_value;

// Where a value belongs inside the output of a Concat. Written there, it need not be copied.
typedef struct {
  const value* whole;  // NULL if it belongs nowhere
  size_t axis, start;
  // If the value is itself such an output: its sizes and strides, and the axis of its parts.
  tensor shape;
  size_t joined_axis;
} home;

typedef struct planner {
  plan* plan;
  graph* graph;
  const options* options;
  node* node;                        // the one that is being planned
  placed_value* values;              // by index
  home* homes;                       // likewise
  bool is_rehearsal;                 // it finds the homes, for a second pass to use
  step **last_step, **end_of_steps;  // the links to the latest step, and from it
  run_state sizing;                  // for asking Kiln the size of a workspace
} planner;

// An input of the region as a run gives it. `data` is read only for a setting.
typedef struct {
  tensor shape;
  const void* data;
} given_input;

// Plans one node: sets the tensors of its outputs, and emits the steps that fill them.
typedef void (*lowering)(planner* planning, node* each);

void make_plan(plan* into, graph* from, const options* chosen, const given_input* inputs,
               lowering lower);

// An input of the present node. It has no storage if it was left out.
tensor input_tensor(planner* planning, size_t index);

// Likewise, but copied first unless it lies that way.
tensor input_in_layout(planner* planning, size_t index, layout order);
tensor in_layout(planner* planning, tensor from, layout order);

// The elements of a setting; none if it was left out.
typedef struct {
  size_t count;
  const int64_t* at;
} integers;
integers input_integers(planner* planning, size_t index);
const void* known_elements(planner* planning, tensor from);

// Room for the present node's output, with the sizes of `shape`, that lies as `order` says.
tensor new_output(planner* planning, const tensor* shape, layout order);
tensor new_temporary(planner* planning, const tensor* shape, layout order);
tensor new_known(planner* planning, const tensor* shape, layout order);
tensor new_known_integers(planner* planning, const tensor* shape);
tensor new_temporary_like(planner* planning, const tensor* other);  // dense, and of its type

// For an output that is only a view of other tensors' elements.
void set_output_view(planner* planning, size_t index, tensor view);

// Adds a step to the plan. One whose output is empty is dropped, and one whose output is KNOWN is
// run at once.
void emit(planner* planning, step added);
void emit_copy(planner* planning, tensor from, tensor to);
void emit_zeros(planner* planning, tensor to);

// The step that was emitted last, or NULL. It can be withdrawn, once, by a step that does its work
// too.
const step* latest_step(const planner* planning);
void withdraw_latest_step(planner* planning);

void need_workspace(planner* planning, size_t bytes);

#endif  // KILN_ORT_PLAN_PLANNER_H
