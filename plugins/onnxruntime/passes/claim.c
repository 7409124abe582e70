#include "passes/claim.h"

#include <string.h>

#include "operators/operators.h"
#include "passes/gain.h"

typedef struct candidate {
  struct survey* survey;
  const OrtNode* source;
  const char* reason;   // why it is left; NULL if Kiln takes it
  bool is_taken;        // by another provider, or by Kiln in an earlier round
  const node* first;    // what it was imported as; others may follow, up to graph->last
  bool is_from_shapes;  // its outputs are integers that depend only on shapes and constants
  bool reads_dequantised;
  size_t stage;
  size_t latest_stage;       // that would be in time for its readers; SIZE_MAX if it has none
  struct candidate* leader;  // of the nodes of its stage that it is connected to
  double products;           // on a leader: those of all of them
} candidate;

typedef struct survey {
  importer import;
  importer overridden;  // as for a run that gives other weights, which must work too
  const options* chosen;
  candidate* candidates;
  candidate** producers;  // by a value's slot in import.values
  bool has_changed;       // a reason, since this was last cleared
} survey;

static candidate** producer_slot(const survey* all, const OrtValueInfo* of) {
  return &all->producers[slot_of(&all->import, of)];
}

static candidate* producer_for(const survey* all, const OrtValueInfo* of) {
  return of != NULL ? *producer_slot(all, of) : NULL;
}

static void try_import(void* context) {
  candidate* each = context;
  survey* all = each->survey;
  import_node(&all->overridden, each->source);
  const node* before = all->import.graph->last;
  import_node(&all->import, each->source);
  each->first = before->next;
}

// Integers are worked out while planning, and so must not be a run's data.
static bool reads_only_shapes(survey* all, const candidate* each) {
  enum { MOST_INTEGERS = 64 };
  const value_list inputs = inputs_of(all->import.scratch, each->source);
  for (size_t i = 0; i < inputs.count; i++) {
    const value* input = import_value(&all->import, inputs.at[i]);
    const candidate* producer = producer_for(all, inputs.at[i]);
    if (input != NULL && !(producer != NULL && producer->is_from_shapes) &&
        !(input->is_constant && element_count(input) <= MOST_INTEGERS)) {
      return false;
    }
  }
  return true;
}

static bool is_a(const candidate* each, const char* op_type) {
  return each != NULL && strcmp(op_type_of(each->source), op_type) == 0;
}

// A node, the DequantizeLinear nodes before it and the QuantizeLinear after it spell out one
// quantised operator. Whoever runs it needs them all, or falls back on floats.
static void leave_quantised_operator_whole(survey* all, candidate* each) {
  static const char* const reason = "it is part of a quantised operator that Kiln leaves";
  const value_list inputs = inputs_of(all->import.scratch, each->source);
  for (size_t i = 0; i < inputs.count; i++) {
    const candidate* producer = producer_for(all, inputs.at[i]);
    const bool is_part =
        is_a(producer, "DequantizeLinear") ||
        (producer != NULL && producer->reads_dequantised && is_a(each, "QuantizeLinear"));
    each->reads_dequantised |= is_a(producer, "DequantizeLinear");
    if (is_part && producer->reason != NULL && each->reason == NULL) each->reason = reason;
  }
  for (size_t i = 0; i < inputs.count && each->reason != NULL; i++) {
    candidate* producer = producer_for(all, inputs.at[i]);
    if (is_a(producer, "DequantizeLinear") && producer->reason == NULL) producer->reason = reason;
  }
}

static const char* reason_to_leave(survey* all, candidate* each) {
  const char* provider = NULL;
  check_ort(ort->Node_GetEpName(each->source, &provider));
  each->is_taken = provider != NULL && provider[0] != '\0';
  if (each->is_taken) return "another provider has it";
  each->is_from_shapes = strcmp(op_type_of(each->source), "Shape") == 0;
  if (!attempt(try_import, each)) return pool_copy_text(all->import.scratch, failure_message());
  if (is_integer(all->import.graph->last->outputs[0]) && !each->is_from_shapes) {
    each->is_from_shapes = reads_only_shapes(all, each);
    if (!each->is_from_shapes) return "it computes integers that do not come from shapes";
  }
  if (all->chosen->claim_all) return NULL;
  for (const node* part = each->first; part != NULL; part = part->next) {
    const char* reason = why_slower(part);
    if (reason != NULL) return reason;
    each->products += gainful_products(part);
  }
  return NULL;
}

static void judge_nodes(survey* all) {
  for (size_t i = 0; i < all->import.node_count; i++) {
    candidate* each = &all->candidates[i];
    *each = (candidate){
        .survey = all, .source = all->import.nodes[i], .latest_stage = SIZE_MAX, .leader = each};
    each->reason = reason_to_leave(all, each);
    if (!all->chosen->claim_all) leave_quantised_operator_whole(all, each);
    const value_list outputs = outputs_of(all->import.scratch, each->source);
    for (size_t j = 0; j < outputs.count; j++) {
      if (outputs.at[j] != NULL) *producer_slot(all, outputs.at[j]) = each;
    }
  }
  // A plan is made before its region runs, so the region cannot compute what the plan depends on.
  for (size_t slot = 0; slot < all->import.slot_count; slot++) {
    const value* each = all->import.values[slot];
    candidate* producer = all->producers[slot];
    if (each != NULL && each->is_setting && !is_integer(each) && producer != NULL &&
        producer->reason == NULL) {
      producer->reason = "its output decides another node's shape";
    }
  }
}

static candidate* leader_of(candidate* member) {
  while (member->leader != member) member = member->leader = member->leader->leader;
  return member;
}

typedef void (*edge_visitor)(candidate* producer, candidate* consumer);

// In the order of the consumers.
static void for_each_edge(survey* all, edge_visitor visit) {
  for (candidate* each = all->candidates; each < all->candidates + all->import.node_count; each++) {
    const value_list lists[] = {inputs_of(all->import.scratch, each->source),
                                implicit_inputs_of(all->import.scratch, each->source)};
    for (const value_list* list = lists; list < lists + 2; list++) {
      for (size_t i = 0; i < list->count; i++) {
        candidate* producer = producer_for(all, list->at[i]);
        if (producer != NULL) visit(producer, each);
      }
    }
  }
}

static bool is_unmade(const candidate* each) {
  return each->first != NULL && each->first->operation == OP_UNMADE;
}

static void leave_with_the_rest(candidate* each) {
  if (each->reason != NULL) return;
  each->reason = "it is part of a dynamically quantised product that Kiln leaves";
  each->survey->has_changed = true;
}

static void share_fate(candidate* producer, candidate* consumer) {
  if (!is_unmade(producer) || (producer->reason == NULL && consumer->reason == NULL)) return;
  leave_with_the_rest(producer);
  leave_with_the_rest(consumer);
}

// Kiln never makes the outputs of OP_UNMADE, so none may cross the edge of a region.
static void keep_unmade_inside(survey* all) {
  for (candidate* each = all->candidates; each < all->candidates + all->import.node_count; each++) {
    if (!is_unmade(each)) continue;
    const value_list outputs = outputs_of(all->import.scratch, each->source);
    for (size_t i = 0; i < outputs.count; i++) {
      bool is_output;
      check_ort(ort->ValueInfo_IsGraphOutput(outputs.at[i], &is_output));
      if (is_output) each->reason = "a step of dynamic quantisation is an output of the model";
    }
    all->has_changed = true;
  }
  while (all->has_changed) {
    all->has_changed = false;
    for_each_edge(all, share_fate);
  }
}

static bool leaves_kiln(const candidate* producer, const candidate* consumer) {
  return producer->reason == NULL && consumer->reason != NULL;
}

static void follow_producer(candidate* producer, candidate* consumer) {
  const size_t stage = producer->stage + leaves_kiln(producer, consumer);
  if (stage > consumer->stage) consumer->stage = stage;
}

static void precede_consumer(candidate* producer, candidate* consumer) {
  const size_t stage = consumer->stage - leaves_kiln(producer, consumer);
  if (stage < producer->latest_stage) producer->latest_stage = stage;
}

static void connect(candidate* producer, candidate* consumer) {
  if (producer->reason != NULL || consumer->reason != NULL || producer->stage != consumer->stage) {
    return;
  }
  candidate* leader = leader_of(producer);
  if (leader != consumer) consumer->products += leader->products;
  leader->leader = consumer;
}

// A node's stage is the most times that a path to it passes from Kiln to ONNX Runtime. No path
// leaves a stage's nodes and comes back to them, so they can run as one region. A DequantizeLinear
// waits for its reader, to be fused with it.
static size_t find_stages(survey* all) {
  for_each_edge(all, follow_producer);
  for_each_edge(all, precede_consumer);
  size_t last_stage = 0;
  for (candidate* each = all->candidates; each < all->candidates + all->import.node_count; each++) {
    if (is_a(each, "DequantizeLinear") && each->latest_stage != SIZE_MAX) {
      each->stage = each->latest_stage;
    }
    if (each->stage > last_stage) last_stage = each->stage;
  }
  for_each_edge(all, connect);
  return last_stage + 1;
}

void claim_regions(graph* scratch, const OrtGraph* source, const options* chosen, const report* to,
                   size_t* regions, OrtEpGraphSupportInfo* support) {
  pool* memory = &scratch->memory;
  const importer blank = {.graph = scratch, .scratch = memory, .operators = onnx_operators};
  survey all = {.import = blank, .overridden = blank, .chosen = chosen};
  all.import.trusts_defaults = true;
  begin_import(&all.import, source);
  begin_import(&all.overridden, source);
  const size_t count = all.import.node_count;
  all.candidates = TAKE(memory, candidate, count);
  all.producers = TAKE(memory, candidate*, all.import.slot_count);
  judge_nodes(&all);
  keep_unmade_inside(&all);
  const size_t stages = find_stages(&all);

  const OrtNode** members = TAKE(memory, const OrtNode*, count);
  for (size_t stage = 0; stage < stages; stage++) {
    size_t member_count = 0;
    for (candidate* each = all.candidates; each < all.candidates + count; each++) {
      if (each->stage != stage || each->is_taken) continue;
      if (each->reason == NULL && !chosen->claim_all &&
          leader_of(each)->products < LEAST_PRODUCTS) {
        each->reason = "the layers beside it, if any, are too small to make up for the call";
      }
      const char *name = label_of(memory, each->source), *op_type = op_type_of(each->source);
      if (each->reason != NULL) {
        report_left(to, name, op_type, each->reason);
      } else {
        report_claimed(to, name, op_type, *regions);
        members[member_count++] = each->source;
      }
    }
    if (member_count == 0) continue;
    const OrtNodeFusionOptions fusion = {ORT_VERSION_USED, .drop_constant_initializers = true};
    check_ort(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, members, member_count,
                                                                 &fusion));
    ++*regions;
  }
}
