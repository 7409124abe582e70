// Tunes one convolution. Each plan is tried through a profile, just as the user will get it.
#include "tune_layer.h"

#include <kiln/kernels.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tune_profile.h"

enum { MAX_ENTRANTS = 96 };
static const double heat_seconds = 0.06, duel_seconds = 0.15;
static const double hopeless = 1.2;     // too far behind for a later stage to make up
static const double small_layer = 5e7;  // operations; larger layers try only the highest base level

typedef struct {
  kiln_tuner* tuner;
  kiln_trial* trial;
  kiln_decision* decision;
  kiln_entrant entrants[MAX_ENTRANTS];
  size_t count;
} plan_field;

static bool holds(const plan_field* field, kiln_layer_tuning plan) {
  for (size_t i = 0; i < field->count; i++) {
    if (kiln_plan_same(field->entrants[i].plan, plan)) return true;
  }
  return false;
}

// Enters whatever plan the decisions so far lead to.
static const char* enter_decided(kiln_tuner* tuner, kiln_trial* trial, kiln_entrant* entrant) {
  kiln_table* table = kiln_tune_preview(tuner);
  const char* problem = table ? kiln_trial_enter(trial, table, entrant) : "there is no table";
  kiln_table_destroy(table);
  return problem;
}

static void enter(plan_field* field, kiln_layer_tuning plan) {
  if (field->count == MAX_ENTRANTS || holds(field, plan)) return;
  kiln_decision* decision = field->decision;
  kiln_plan_spell(plan, decision->value, sizeof decision->value);
  kiln_entrant entrant = {0};
  const char* problem = enter_decided(field->tuner, field->trial, &entrant);
  if (problem == NULL && !holds(field, entrant.plan)) {
    field->entrants[field->count++] = entrant;
  } else if (problem == NULL) {
    kiln_trial_withdraw(&entrant);
  } else if (!field->tuner->failed) {
    char what[sizeof *decision + 4];
    (void)snprintf(what, sizeof what, "%s -> %s", decision->key, decision->value);
    kiln_tune_reject(field->tuner, what, problem);
  }
  decision->value[0] = '\0';
}

static int by_ratio(const void* a, const void* b) {
  const double difference = ((const kiln_entrant*)a)->ratio - ((const kiln_entrant*)b)->ratio;
  return (difference > 0) - (difference < 0);
}

static void keep_fastest(plan_field* field, size_t breadth) {
  if (field->count < 2) return;
  kiln_entrant* entrants = field->entrants;
  kiln_trial_race(entrants, field->count, heat_seconds);
  qsort(entrants, field->count, sizeof *entrants, by_ratio);
  while (field->count > breadth ||
         entrants[field->count - 1].ratio > entrants[0].ratio * hopeless) {
    kiln_trial_withdraw(&entrants[--field->count]);
  }
}

static bool may_multiply(const kiln_layer* layer, const kiln_kernel* kernel) {
  if (kiln_as_f32_dwconv_hwc(kernel) || kiln_as_f32_dwconv_chw(kernel)) {
    return layer->groups == layer->input_channels;
  }
  return kiln_as_f32_gemm(kernel) || kiln_as_f32_igemm(kernel) || kiln_as_f32_gemm_chw(kernel) ||
         kiln_as_f32_igemm_chw(kernel) || kiln_as_f32_matmul(kernel);
}

// A direct plan gets the method that its kernel belongs to, if the layer can have that one.
static void enter_direct_methods(plan_field* field) {
  const kiln_layer* layer = &field->trial->layer;
  if (layer->type != KILN_F32) return;
  const kiln_choice* choice;
  for (size_t i = 0; (choice = kiln_table_choice_at(field->tuner->shipped, i)) != NULL; i++) {
    const bool is_general = choice->kind + 1 == choice->operation->kind_count;
    if (!is_general || choice->kernel == NULL || !may_multiply(layer, choice->kernel)) continue;
    enter(field, (kiln_layer_tuning){.kernel = choice->kernel});
  }
}

static void enter_algorithms(plan_field* field) {
  enter(field, (kiln_layer_tuning){0});
  enter_direct_methods(field);
  for (size_t tile = 2; tile <= field->trial->largest_winograd_tile; tile++) {
    enter(field, (kiln_layer_tuning){tile});
  }
}

static void enter_kernels(plan_field* field, kiln_layer_tuning plan) {
  const kiln_table* table = field->tuner->shipped;
  const kiln_kernel* kernel;
  for (size_t i = 0; (kernel = kiln_table_kernel_at(table, i)) != NULL; i++) {
    if (kernel == plan.kernel || strcmp(kernel->operation, plan.kernel->operation) != 0) continue;
    const bool highest = strcmp(kiln_kernel_base(kernel), kiln_table_describe(table)->isa) == 0;
    if (!highest && field->trial->flops > small_layer) continue;
    if (!kiln_tune_trusts(field->tuner, kernel, NULL)) continue;
    // A block is best as a whole number of the kernel's rows.
    const size_t rows = kernel->tile_rows;
    const size_t block = (plan.block + rows - 1) / rows * rows;
    enter(field, (kiln_layer_tuning){plan.winograd_tile, block, kernel});
  }
}

static void enter_blocks(plan_field* field, kiln_layer_tuning plan) {
  static const size_t multiples[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 64};
  if (plan.block == 0) return;  // this method has no blocks
  const size_t tile = plan.winograd_tile != 0 ? plan.winograd_tile : 1;
  const size_t units = field->trial->outputs / field->trial->layer.output_channels / (tile * tile);
  for (size_t i = 0; i < sizeof multiples / sizeof *multiples; i++) {
    plan.block = multiples[i] * plan.kernel->tile_rows;
    enter(field, plan);
    if (plan.block > 2 * units) break;  // one block holds the whole image
  }
}

static void develop(plan_field* field, void (*vary)(plan_field*, kiln_layer_tuning),
                    size_t breadth) {
  const size_t leaders = field->count;
  for (size_t i = 0; i < leaders; i++) vary(field, field->entrants[i].plan);
  keep_fastest(field, breadth);
}

kiln_entrant kiln_tune_search(kiln_tuner* tuner, kiln_trial* trial, size_t breadth) {
  plan_field field = {tuner, trial, &tuner->decisions[tuner->decision_count - 1]};
  enter_algorithms(&field);
  keep_fastest(&field, breadth + 1);  // close algorithms often change places
  develop(&field, enter_blocks, breadth);
  develop(&field, enter_kernels, breadth);
  if (breadth > 1) develop(&field, enter_blocks, 1);
  return field.count != 0 ? field.entrants[0] : (kiln_entrant){0};
}

static const char* tune(kiln_tuner* tuner, kiln_trial* trial) {
  kiln_decision* decision = kiln_tune_decide(tuner, trial->name);
  kiln_entrant duel[2] = {0};
  const char* problem = enter_decided(tuner, trial, &duel[0]);
  if (problem != NULL) return problem;
  duel[1] = kiln_tune_search(tuner, trial, 1);
  if (duel[1].op != NULL && !kiln_plan_same(duel[0].plan, duel[1].plan)) {
    kiln_trial_race(duel, 2, duel_seconds);
    if (kiln_tune_wins(duel[1].ratio, duel[1].noise)) {
      char plan[192];
      kiln_plan_spell(duel[1].plan, plan, sizeof plan);
      (void)snprintf(decision->value, sizeof decision->value, "%s  # %.2f of the default's time",
                     plan, duel[1].ratio);
    }
  }
  kiln_trial_withdraw(&duel[0]);
  kiln_trial_withdraw(&duel[1]);
  kiln_tune_announce(decision);
  return NULL;
}

void kiln_tune_layer(kiln_tuner* tuner, const kiln_layer* layer) {
  kiln_trial trial;
  const char* problem = kiln_trial_open(&trial, layer);
  if (problem == NULL) problem = tune(tuner, &trial);
  if (problem != NULL && !tuner->failed) {
    (void)fprintf(stderr, "skipped %s: %s\n", trial.name, problem);
  }
  kiln_trial_close(&trial);
}
