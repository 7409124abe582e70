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
  size_t stage;
  struct candidate* leader;  // of the nodes of its stage that it is connected to
  bool gains;                // on a leader: one of them is faster in Kiln
} candidate;

typedef struct survey {
  importer import;
  importer overridden;  // as for a run that gives other weights, which must work too
  const options* chosen;
  candidate* candidates;
  candidate** producers;  // by a value's slot in import.values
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

// ONNX Runtime fuses a node on dequantised tensors into an integer operator.
static bool reads_dequantised(survey* all, const candidate* each) {
  const value_list inputs = inputs_of(all->import.scratch, each->source);
  for (size_t i = 0; i < inputs.count; i++) {
    const candidate* producer = producer_for(all, inputs.at[i]);
    if (producer != NULL && strcmp(op_type_of(producer->source), "DequantizeLinear") == 0) {
      return true;
    }
  }
  return false;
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
  if (reads_dequantised(all, each)) return "it is part of a quantised operator";
  for (const node* part = each->first; part != NULL; part = part->next) {
    const char* reason = why_slower(part);
    if (reason != NULL) return reason;
    each->gains |= is_gain(part);
  }
  return NULL;
}

static void judge_nodes(survey* all) {
  for (size_t i = 0; i < all->import.node_count; i++) {
    candidate* each = &all->candidates[i];
    *each = (candidate){.survey = all, .source = all->import.nodes[i], .leader = each};
    each->reason = reason_to_leave(all, each);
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

// A node's stage is the most times that a path to it passes from Kiln to ONNX Runtime. No path
// leaves a stage's nodes and comes back to them, so they can run as one region.
static size_t find_stages(survey* all) {
  size_t last_stage = 0;
  for (candidate* each = all->candidates; each < all->candidates + all->import.node_count; each++) {
    const value_list lists[] = {inputs_of(all->import.scratch, each->source),
                                implicit_inputs_of(all->import.scratch, each->source)};
    for (const value_list* list = lists; list < lists + 2; list++) {
      for (size_t i = 0; i < list->count; i++) {
        const candidate* producer = producer_for(all, list->at[i]);
        if (producer == NULL) continue;
        const size_t stage = producer->stage + (producer->reason == NULL && each->reason != NULL);
        if (stage > each->stage) each->stage = stage;
      }
    }
    for (size_t i = 0; i < lists[0].count && each->reason == NULL; i++) {
      candidate* producer = producer_for(all, lists[0].at[i]);
      if (producer == NULL || producer->reason != NULL || producer->stage != each->stage) continue;
      each->gains |= leader_of(producer)->gains;
      leader_of(producer)->leader = each;
    }
    if (each->stage > last_stage) last_stage = each->stage;
  }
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
  const size_t stages = find_stages(&all);

  const OrtNode** members = TAKE(memory, const OrtNode*, count);
  for (size_t stage = 0; stage < stages; stage++) {
    size_t member_count = 0;
    for (candidate* each = all.candidates; each < all.candidates + count; each++) {
      if (each->stage != stage || each->is_taken) continue;
      if (each->reason == NULL && !chosen->claim_all && !leader_of(each)->gains) {
        each->reason = "no layer beside it would make up for the change of hands";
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
