#include "operators/quantised_linear.h"

#include <math.h>

#include "graph/chain.h"
#include "operators/operators.h"

enum { SCALES = LAYER_INPUT_COUNT, ZERO_POINTS, MOST_CHANNELS = 1 << 24 };

void add_quantised_linear(reader* from, value* input, kiln_f32_quantised_linear_desc form,
                          quantised_arrays arrays) {
  REQUIRE(input != NULL && input->type == TYPE_FLOAT, "its input is not float32");
  REQUIRE(form.input_channels - 1 < MOST_CHANNELS && form.output_channels - 1 < MOST_CHANNELS,
          "its weights are empty or too large");
  REQUIRE(arrays.weights->is_constant && arrays.scales->is_constant &&
              (arrays.zero_points == NULL || arrays.zero_points->is_constant),
          "its weights would be packed on each run");
  REQUIRE(arrays.scales->type == TYPE_FLOAT, "its scales are not float32");
  const float* scales = arrays.scales->data;
  for (int64_t i = element_count(arrays.scales); i-- > 0;) {
    REQUIRE(isfinite(scales[i]), "it has a scale of %g", scales[i]);
  }
  const value* bias = arrays.bias;
  REQUIRE(bias == NULL || (bias->type == TYPE_FLOAT && bias->rank == 1 &&
                           bias->sizes[0] == (int64_t)form.output_channels),
          "its bias is not a float for each output channel");

  const bool takes_bias = bias == NULL || bias->is_constant;
  node* added = ADD_NODE(from, OP_QUANTISED_LINEAR, input, arrays.weights,
                         takes_bias ? arrays.bias : NULL, NULL, arrays.scales, arrays.zero_points);
  added->quantised_linear.form = form;
  added->quantised_linear.form.size = sizeof form;
  added->outputs[0]->least_rank = input->least_rank > 0 ? input->least_rank : 1;
  if (!takes_bias) add_binary(from, KILN_ADD, added->outputs[0], arrays.bias);
}

static const void* elements_of(const node* layer, size_t index) {
  return layer->inputs[index] != NULL ? layer->inputs[index]->data : NULL;
}

static void destroy_layer(void* layer) { kiln_f32_quantised_linear_destroy(layer); }

// It packs the weights unless it is given a layer that has them.
static kiln_f32_quantised_linear* create(pool* owner, const node* layer, const chain* activations,
                                         const kiln_f32_quantised_linear* weights_of) {
  kiln_f32_quantised_linear_desc desc = layer->quantised_linear.form;
  desc.weights_of = weights_of;
  if (weights_of == NULL) {
    desc.weights = elements_of(layer, LAYER_WEIGHTS);
    desc.scales = elements_of(layer, SCALES);
    desc.zero_points = elements_of(layer, ZERO_POINTS);
  }
  desc.bias = elements_of(layer, LAYER_BIAS);
  desc.activations = activations_of(activations);
  desc.residual_last = layer->residual_last;
  kiln_f32_quantised_linear** created = (void*)pool_hold(owner, destroy_layer);
  check_kiln(kiln_f32_quantised_linear_create(NULL, &desc, created));
  return *created;
}

static bool have_same_weights(const node* a, const node* b) {
  const kiln_f32_quantised_linear_desc *x = &a->quantised_linear.form,
                                       *y = &b->quantised_linear.form;
  return a->inputs[LAYER_WEIGHTS] == b->inputs[LAYER_WEIGHTS] &&
         a->inputs[SCALES] == b->inputs[SCALES] &&
         a->inputs[ZERO_POINTS] == b->inputs[ZERO_POINTS] && x->block_size == y->block_size &&
         x->input_channels == y->input_channels && x->output_channels == y->output_channels &&
         x->input_scaling == y->input_scaling;
}

void pack_quantised_linear(graph* in, node* each) {
  const kiln_f32_quantised_linear* twin = NULL;
  FOR_EACH_NODE(other, in) {
    if (other->operation == OP_QUANTISED_LINEAR && other->quantised_linear.packed != NULL &&
        have_same_weights(other, each)) {
      twin = other->quantised_linear.packed;
    }
  }
  each->quantised_linear.packed = create(&in->memory, each, &each->activations, twin);
  release_input(each, LAYER_WEIGHTS);
  release_input(each, SCALES);
  release_input(each, ZERO_POINTS);
}

static kiln_f32_quantised_linear_args arguments(const step* self, const run_state* state) {
  kiln_f32_quantised_linear_args args =
      LINEAR_ARGUMENTS(kiln_f32_quantised_linear_args, self, state);
  args.workspace = state->arena;
  args.workspace_size = state->workspace_bytes;
  return args;
}

static kiln_status run_layer(const step* self, const run_state* state) {
  const kiln_f32_quantised_linear_args args = arguments(self, state);
  return kiln_f32_quantised_linear_run(self->quantised_linear, &args);
}

void lower_quantised_linear(planner* planning, node* each) {
  if (each->quantised_linear.packed == NULL) pack_quantised_linear(planning->graph, each);
  const kiln_f32_quantised_linear_desc* form = &each->quantised_linear.form;
  const tensor shape = linear_shape(input_tensor(planning, LAYER_INPUT), form->input_channels,
                                    form->output_channels);
  const layout order = rows_layout(shape.rank);
  const tensor input = input_in_layout(planning, LAYER_INPUT, order);
  const layer_ending ending = begin_layer(planning, &shape, order);
  step added = {.run = run_layer,
                .inputs = {[LAYER_INPUT] = input, [LAYER_RESIDUAL] = ending.residual},
                .output = ending.output,
                .quantised_linear = each->quantised_linear.packed};
  if (ending.activations.count != each->activations.count) {
    added.quantised_linear =
        create(&planning->plan->memory, each, &ending.activations, added.quantised_linear);
  }
  const kiln_f32_quantised_linear_args args = arguments(&added, &planning->sizing);
  size_t bytes;
  check_kiln(kiln_f32_quantised_linear_workspace_size(added.quantised_linear, &args, &bytes));
  need_workspace(planning, bytes);
  emit(planning, added);
  finish_layer(planning, &ending);
}
