#include <math.h>

#include "graph/chain.h"
#include "passes/passes.h"

static bool is_binary(const node* candidate, kiln_binary_op op) {
  return candidate != NULL && candidate->operation == OP_BINARY && candidate->binary == op;
}

static bool is_number(const value* candidate, float expected) {
  return candidate->is_constant && candidate->type == TYPE_FLOAT && element_count(candidate) == 1 &&
         candidate->rank <= 1 && *(const float*)candidate->data == expected;
}

value* without_factor(value* scaled, float* factor) {
  const node* scaling = sole_producer(scaled, OP_ACTIVATE);
  const kiln_activation* step = scaling != NULL ? scaling->activations.steps : NULL;
  const bool is_scaled =
      step != NULL && scaling->activations.count == 1 && step->op == KILN_AFFINE && step->beta == 0;
  *factor = is_scaled ? step->alpha : 1;
  return is_scaled ? scaling->inputs[0] : scaled;
}

// Whether `candidate` is x to that power, as Pow or as products.
static bool is_power(const value* candidate, const value* x, int exponent) {
  if (exponent == 1) return candidate == x;
  const node* raising = sole_producer(candidate, OP_BINARY);
  if (is_binary(raising, KILN_POWER)) {
    return raising->inputs[0] == x && is_number(raising->inputs[1], (float)exponent) &&
           raising->inputs[1]->rank <= x->least_rank;
  }
  return is_binary(raising, KILN_MULTIPLY) &&
         ((raising->inputs[0] == x && is_power(raising->inputs[1], x, exponent - 1)) ||
          (raising->inputs[1] == x && is_power(raising->inputs[0], x, exponent - 1)));
}

// Whether `candidate` is x + 0.044715 x^3, which GELU's approximation gives to tanh.
static bool is_gelu_cubic(const value* candidate, const value* x) {
  const node* sum = sole_producer(candidate, OP_BINARY);
  if (!is_binary(sum, KILN_ADD) || (sum->inputs[0] != x && sum->inputs[1] != x)) return false;
  float factor;
  const value* cube = without_factor(sum->inputs[sum->inputs[0] == x], &factor);
  return fabsf(factor - 0.044715f) < 1e-7f && is_power(cube, x, 3);
}

// x * gate(x) is factor * function(x).
static const struct {
  kiln_unary_op function;
  float factor;
  chain gate;
} gated[] = {
    {KILN_SILU, 1, {1, {{KILN_SIGMOID}}}},
    {KILN_HARDSWISH, 1, {1, {{KILN_HARD_SIGMOID, 1.0f / 6, 0.5f}}}},
    {KILN_HARDSWISH, 6, {2, {{KILN_AFFINE, 1, 3}, {KILN_CLAMP, 0, 6}}}},
    {KILN_HARDSWISH, 1, {3, {{KILN_AFFINE, 1, 3}, {KILN_CLAMP, 0, 6}, {KILN_AFFINE, 1.0f / 6}}}},
    {KILN_GELU, 2, {3, {{KILN_AFFINE, 0.70710678f}, {KILN_ERF}, {KILN_AFFINE, 1, 1}}}},
    {KILN_GELU, 1, {3, {{KILN_AFFINE, 0.70710678f}, {KILN_ERF}, {KILN_AFFINE, 0.5f, 0.5f}}}},
    // The gates of these two take the cubic in place of x.
    {KILN_GELU_TANH, 2, {3, {{KILN_AFFINE, 0.79788456f}, {KILN_TANH}, {KILN_AFFINE, 1, 1}}}},
    {KILN_GELU_TANH, 1, {3, {{KILN_AFFINE, 0.79788456f}, {KILN_TANH}, {KILN_AFFINE, 0.5f, 0.5f}}}}};

static bool recognise_gate(graph* region, node* product, size_t gate_side) {
  const node* gate = sole_producer(product->inputs[gate_side], OP_ACTIVATE);
  if (gate == NULL) return false;
  float factor;
  value* x = without_factor(product->inputs[1 - gate_side], &factor);
  for (size_t i = 0; i < sizeof gated / sizeof *gated; i++) {
    const bool has_input = gated[i].function == KILN_GELU_TANH ? is_gelu_cubic(gate->inputs[0], x)
                                                               : gate->inputs[0] == x;
    if (!has_input || !chains_match(&gate->activations, &gated[i].gate)) continue;
    const chain scaling = chain_of(times(factor * gated[i].factor));
    product->activations = chain_of((kiln_activation){gated[i].function});
    extend_chain(&product->activations, &scaling);
    rewrite_node(region, product, OP_ACTIVATE, 1, &x);
    return true;
  }
  return false;
}

// x + x * gate, as a squeeze-and-excite block with a shortcut has it, is x * (1 + gate): one pass
// over x, and not two.
static bool recognise_shortcut(graph* region, node* sum, size_t product_side) {
  value* x = sum->inputs[1 - product_side];
  node* product = sole_producer(sum->inputs[product_side], OP_BINARY);
  if (!is_binary(product, KILN_MULTIPLY) || (product->inputs[0] != x && product->inputs[1] != x)) {
    return false;
  }
  value* gate = product->inputs[product->inputs[0] == x];
  node* gating = sole_producer(gate, OP_ACTIVATE);
  const chain one_more = chain_of(plus(1));
  if (gating == NULL || !extend_chain(&gating->activations, &one_more)) return false;
  sum->binary = KILN_MULTIPLY;
  rewrite_node(region, sum, OP_BINARY, 2, (value*[]){x, gate});
  return true;
}

// If `candidate` is a mean along one axis that it keeps, returns the input of that mean.
static value* mean_input(const value* candidate, int64_t* axis) {
  const node* mean = sole_producer(candidate, OP_REDUCE);
  if (mean == NULL || mean->reduce.reduction != KILN_REDUCE_MEAN || !mean->reduce.keep_axes) {
    return NULL;
  }
  const value* axes = mean->inputs[1];
  if (axes == NULL || !axes->is_constant || element_count(axes) != 1) return NULL;
  *axis = *(const int64_t*)axes->data;
  return mean->inputs[0];
}

// Whether `root` is sqrt(mean(x^2) + epsilon). If so, `norm` gets the axis and epsilon.
static bool is_root_mean_square(const value* root, const value* x, node* norm) {
  const node* rooting = sole_producer(root, OP_ACTIVATE);
  if (rooting == NULL) return false;
  const float epsilon = rooting->activations.steps[0].beta;
  const chain expected = {2, {plus(epsilon), {KILN_SQRT}}};
  int64_t axis = 0;
  const value* squares = mean_input(rooting->inputs[0], &axis);
  if (!chains_match(&rooting->activations, &expected) || !(epsilon > 0) || squares == NULL ||
      !is_power(squares, x, 2)) {
    return false;
  }
  norm->axis = axis;
  norm->epsilon = epsilon;
  return true;
}

// x / root, or x * (1 / root) either way round. Returns x.
static value* normalised_input(node* each) {
  if (is_binary(each, KILN_DIVIDE)) {
    return is_root_mean_square(each->inputs[1], each->inputs[0], each) ? each->inputs[0] : NULL;
  }
  for (size_t side = 0; side < 2 && is_binary(each, KILN_MULTIPLY); side++) {
    const node* inverse = sole_producer(each->inputs[side], OP_BINARY);
    value* x = each->inputs[1 - side];
    if (is_binary(inverse, KILN_DIVIDE) && is_number(inverse->inputs[0], 1) &&
        is_root_mean_square(inverse->inputs[1], x, each)) {
      return x;
    }
  }
  return NULL;
}

// Layer normalisation is RMS normalisation of x - mean(x).
static bool recognise_norm(graph* region, node* each) {
  value* x = normalised_input(each);
  if (x == NULL) return false;
  const node* centring = producer_of(x, OP_BINARY);
  int64_t axis = 0;
  const bool is_centred = is_binary(centring, KILN_SUBTRACT) &&
                          mean_input(centring->inputs[1], &axis) == centring->inputs[0] &&
                          axis == each->axis;
  each->layer_norm.rms = !is_centred;
  each->layer_norm.one_axis = true;
  rewrite_node(region, each, OP_LAYER_NORM, 3,
               (value*[]){is_centred ? centring->inputs[0] : x, NULL, NULL});
  return true;
}

static void recognise_binary(graph* region, node* each) {
  if (recognise_norm(region, each)) return;
  for (size_t side = 0; side < 2; side++) {
    if (each->binary == KILN_MULTIPLY && recognise_gate(region, each, side)) return;
    if (each->binary == KILN_ADD && recognise_shortcut(region, each, side)) return;
  }
}

void recognise(graph* region) {
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_BINARY && !is_integer(each->outputs[0])) {
      recognise_binary(region, each);
    }
    join_activations(each);
  }
}
