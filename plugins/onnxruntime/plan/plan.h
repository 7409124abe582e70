// A region's work for one set of input shapes: a list of calls into Kiln, with every tensor placed.
// It never changes once made, so any number of threads may run it, each in its own arena.
#ifndef KILN_ORT_PLAN_PLAN_H
#define KILN_ORT_PLAN_PLAN_H

#include <kiln/attention.h>

#include "graph/graph.h"
#include "plan/tensor.h"

struct storage {
  enum { IN_ARENA, IN_INPUT, IN_OUTPUT, KNOWN } place;
  size_t position;  // its offset in the arena in bytes, or the index of the input or output
  void* known;      // the elements, where those are known while planning
  size_t element_bytes, bytes;

  const value* made_for;         // the value that fills it exactly, if there is one
  size_t first_step, last_step;  // when it is in use, counting from 1
};

// The addresses of one run.
typedef struct {
  char* arena;  // the workspace, and then the tensors
  size_t workspace_bytes;
  const void* const* inputs;
  void* const* outputs;
  const kiln_threads* threads;
  bool is_for_sizing;  // there are no addresses yet
} run_state;

enum { MOST_STEP_INPUTS = 5 };

struct step;
typedef kiln_status (*step_function)(const struct step* self, const run_state* state);

typedef struct step {
  step_function run;
  tensor inputs[MOST_STEP_INPUTS];  // one with no storage is absent
  tensor output;
  bool works_in_place;  // its output may be the same tensor as an input
  chain activations;
  union {  // what else `run` needs
    layout order;
    kiln_binary_op binary;
    const kiln_f32_conv* convs[KILN_MAX_CHAIN + 1];  // ends with NULL
    const kiln_f32_linear* linear;
    const kiln_i8_conv* byte_conv;
    const kiln_i8_linear* byte_linear;
    const kiln_f32_quantised_linear* quantised_linear;
    spans spans;
    uint32_t axes;
    struct {
      float height, width;
    } scales;
    const kiln_f32_attention_args* attention;  // all but its addresses and strides
    const ptrdiff_t* kept_places;
    struct {
      size_t size;
      bool interleaved;
    } rotary;
  };

  node* node;
  stopwatch* time;
  struct step* next;
} step;

typedef struct {
  pool memory;
  step* first_step;
  tensor* outputs;
  size_t workspace_bytes, arena_bytes;
} plan;

// NULL for an absent tensor.
void* address_of(const run_state* state, const tensor* of);

void run_plan(const plan* steps, const run_state* state, bool is_timed);

#endif  // KILN_ORT_PLAN_PLAN_H
