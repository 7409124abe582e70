// A quantised model spells each operator as dequantise, the operator on floats, quantise. This pass
// takes the floats out. Whatever it cannot turn is still right, in floats.
#include <kiln/table.h>

#include "graph/chain.h"
#include "graph/quantised.h"
#include "operators/byte_layer.h"
#include "operators/operators.h"
#include "passes/passes.h"
#include "passes/tabulate.h"

// It neither changes its elements nor their number.
static bool only_rearranges(const node* each) {
  const operation op = each->operation;
  return op == OP_FLATTEN || op == OP_RESHAPE || op == OP_SQUEEZE || op == OP_TRANSPOSE ||
         op == OP_UNSQUEEZE;
}

// Each element of its outputs is one of its first input's.
static bool only_selects(const node* each) {
  const operation op = each->operation;
  return only_rearranges(each) || op == OP_EXPAND || op == OP_GATHER || op == OP_SLICE ||
         op == OP_SPLIT || (op == OP_POOL && each->pool.pooling == KILN_POOL_MAX) ||
         (op == OP_RESIZE && each->resize.mode == KILN_RESIZE_NEAREST);
}

// select(dequantise(x)) becomes dequantise(select(x)).
static void dequantise_later(graph* region, node* each) {
  const node* dequantiser = dequantiser_of(each->inputs[0]);
  if (dequantiser == NULL) return;
  value* bytes = dequantiser->inputs[0];
  for (size_t i = 0; i < each->output_count && each->operation != OP_SHAPE; i++) {
    value* floats = each->outputs[i];
    set_output(each, i, add_value_like(region, floats, bytes->type));
    if (floats->readers > 0) insert_copy(region, each, dequantiser, each->outputs[i], floats);
  }
  keep_quantisation(each, plain_bytes(bytes));
  set_input(each, 0, bytes);
}

static node* previous_of(const graph* region, const node* each) {
  node* before = region->first;
  while (before->next != each) before = before->next;
  return before;
}

static void quantise_earlier(graph* region, const kiln_table* scalar, node* quantising);

// quantise(join(a, b)) becomes join(quantise(a), quantise(b)), where the parts may melt away.
static void quantise_parts(graph* region, const kiln_table* scalar, node* each, node* joining) {
  const node quantising = *each;
  const element_type type = each->outputs[0]->type;
  absorb(each, joining);
  for (size_t i = 0; i < each->input_count; i++) {
    value* part = each->inputs[i];
    if (part == NULL || part->type != TYPE_FLOAT) continue;
    node* added = insert_copy(region, previous_of(region, each), &quantising, part,
                              add_value_like(region, part, type));
    set_input(each, i, added->outputs[0]);
    quantise_earlier(region, scalar, added);
  }
}

static bool is_mean_of_pixels(const node* each) {
  if (each->reduce.reduction != KILN_REDUCE_MEAN) return false;
  const value* axes = each->inputs[1];
  if (each->reduce.over_pixels) return true;
  if (axes == NULL || !axes->is_constant || element_count(axes) != 2 ||
      each->inputs[0]->rank != 4) {
    return false;
  }
  const int64_t first = element_at(axes, 0) & 3, second = element_at(axes, 1) & 3;
  return first * second == 2 * 3;
}

// How many of the node's inputs would be bytes, if Kiln has it on bytes. Otherwise 0.
static size_t byte_inputs(const node* each, kiln_quantisation output, bool is_clamped) {
  const node* first = dequantiser_of(each->inputs[0]);
  if (first == NULL || (is_clamped && each->operation != OP_BINARY)) return 0;
  switch (each->operation) {
    case OP_BINARY:
      return each->binary <= KILN_MULTIPLY && dequantiser_of(each->inputs[1]) != NULL ? 2 : 0;
    case OP_POOL:
      return 1;
    case OP_REDUCE:
      return is_mean_of_pixels(each);
    case OP_RESIZE:  // it may take several steps, or none
      return same_quantisation(quantisation_of(first), output);
    default:
      return 0;
  }
}

static bool give_bytes(graph* region, node* each, kiln_quantisation output, const chain* clamp) {
  if (each->product != NULL) {
    each->product->output = output;
    if (clamp->count == 0) return true;
    kiln_i8_clamp* bounds = TAKE(&region->memory, kiln_i8_clamp, 1);
    *bounds = quantised_clamp(clamp, output);
    each->product->clamp = bounds;
    return true;
  }
  const size_t inputs = byte_inputs(each, output, clamp->count > 0);
  if (inputs == 0) return false;
  for (size_t i = 0; i < inputs; i++) {
    const node* dequantiser = each->inputs[i]->producer;
    each->quantised.inputs[i] = quantisation_of(dequantiser);
    set_input(each, i, dequantiser->inputs[0]);
  }
  each->quantised.output = output;
  each->quantised.clamp = quantised_clamp(clamp, output);
  return true;
}

static void quantise_earlier(graph* region, const kiln_table* scalar, node* quantising) {
  if (quantising->quantiser.channels > 1 || tabulate(region, scalar, quantising)) return;
  node* producer = any_sole_producer(quantising->inputs[0]);
  if (producer == NULL) return;
  if (only_rearranges(producer) || producer->operation == OP_CONCAT ||
      producer->operation == OP_PAD) {
    quantise_parts(region, scalar, quantising, producer);
    return;
  }
  chain clamp = {0};
  if (producer->operation == OP_ACTIVATE && is_one_clamp(&producer->activations)) {
    clamp = producer->activations;
    producer = any_sole_producer(producer->inputs[0]);
  }
  if (producer != NULL && give_bytes(region, producer, quantisation_of(quantising), &clamp)) {
    set_input(quantising, 0, producer->outputs[0]);
    absorb(quantising, producer);
  }
}

// As a Gemm's, which was read as an addition.
static void fold_bias(graph* region, node* sum) {
  node* layer = sole_producer(sum->inputs[0], OP_MATMUL);
  if (layer != NULL && layer->product != NULL &&
      sum->inputs[1]->rank <= layer->outputs[0]->least_rank &&
      give_bias(region, layer, sum->inputs[1])) {
    absorb(sum, layer);
  }
}

// An int8 with zero point z and a uint8 with z + 128 mean the same. So bytes that go only from one
// quantising node to dequantising ones can take the type that this CPU's dot product reads.
static void choose_types(graph* region) {
#if defined(__x86_64__)
  const element_type best = TYPE_UINT8;
#else
  const element_type best = TYPE_INT8;
#endif
  size_t* dequantisers = TAKE(&region->memory, size_t, region->value_count);
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_DEQUANTISE) dequantisers[each->inputs[0]->index]++;
  }
  FOR_EACH_NODE(each, region) {
    if (each->operation != OP_QUANTISE && each->operation != OP_DEQUANTISE) continue;
    value* bytes = each->operation == OP_QUANTISE ? each->outputs[0] : each->inputs[0];
    if (!is_bytes(bytes)) continue;
    if (each->operation == OP_QUANTISE && dequantisers[bytes->index] == bytes->readers)
      bytes->type = best;
    quantiser* own = &each->quantiser;
    if (own->type == plain_bytes(bytes).type) continue;
    own->type = plain_bytes(bytes).type;
    for (size_t c = 0; c < own->channels; c++)
      own->zero_points[c] += own->type == KILN_U8 ? 128 : -128;
  }
}

static void destroy_table(void* table) { kiln_table_destroy(table); }

void quantise(graph* region) {
  kiln_table** scalar = (void*)pool_hold(&region->memory, destroy_table);
  choose_types(region);
  FOR_EACH_NODE(each, region) {
    if (is_layer(each) && why_not_on_bytes(each) == NULL) {
      put_layer_on_bytes(region, each);
    } else if (each->operation == OP_BINARY && each->binary == KILN_ADD) {
      fold_bias(region, each);
    } else if (only_selects(each) || each->operation == OP_SHAPE) {
      dequantise_later(region, each);
    } else if (each->operation == OP_QUANTISE) {
      if (*scalar == NULL) check_kiln(kiln_table_create(&(kiln_table_options){"scalar"}, scalar));
      quantise_earlier(region, *scalar, each);
    }
  }
}
