// Tunes the table: for each kind of shape, a heat among all the kernels and then a duel.
#include "tune_table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/tiles.h"
#include "harness/race.h"

enum { MAX_SAMPLES = 32 };
static const double racing_seconds = 24;  // shared out among all the samples

typedef struct {
  kiln_tuner* tuner;
  const kiln_operation* operation;
  const size_t* samples[MAX_SAMPLES];
  size_t sample_count;
  double budget;  // seconds for one race
} contest;

typedef struct {
  size_t index;
  double ratio, noise;  // over all the samples, against the first subject
} outcome;

// The fastest of the subjects after the first.
static outcome race(const contest* match, const kiln_subject* subjects, size_t count) {
  kiln_runner* runners = kiln_tune_allocate(count, sizeof *runners);
  outcome* totals = kiln_tune_allocate(count, sizeof *totals);
  const double samples = (double)match->sample_count;
  for (size_t sample = 0; sample < match->sample_count; sample++) {
    kiln_race_kernels(subjects, count, match->samples[sample], match->budget, runners);
    const bool fills_tiles = kiln_fills_tiles(match->operation, match->samples[sample]);
    for (size_t i = 0; i < count; i++) {
      // Under a profile that chooses AMX, the default would still take this shape.
      if (!fills_tiles && strcmp(subjects[i].kernel->isa, KILN_TILES_FEATURE) == 0) continue;
      totals[i].ratio += log(runners[i].ratio) / samples;
      const double noise = runners[i].noise / samples;  // hypot() would need glibc 2.35
      totals[i].noise = sqrt(totals[i].noise * totals[i].noise + noise * noise);
    }
  }
  size_t best = 1;
  for (size_t i = 2; i < count; i++) best = totals[i].ratio < totals[best].ratio ? i : best;
  const outcome result = {best, exp(totals[best].ratio), totals[best].noise};
  free(totals);
  free(runners);
  return result;
}

// The trusted kernels of the choice's operation, with the default first. Free the list.
static kiln_subject* list_subjects(kiln_tuner* tuner, const kiln_choice* choice, size_t* count) {
  size_t kernels = 0;
  while (kiln_table_kernel_at(tuner->shipped, kernels) != NULL) kernels++;
  kiln_subject* subjects = kiln_tune_allocate(kernels, sizeof *subjects);
  *count = 0;
  for (size_t i = 0; i < kernels; i++) {
    const kiln_kernel* kernel = kiln_table_kernel_at(tuner->shipped, i);
    if (strcmp(kernel->operation, choice->operation->name) != 0) continue;
    if (!kiln_tune_trusts(tuner, kernel, NULL)) continue;
    const size_t place = kernel == choice->kernel ? 0 : *count;
    subjects[(*count)++] = subjects[place];
    subjects[place] = kiln_subject_of(tuner->shipped, kernel, tuner->cli->harnesses);
  }
  return subjects;
}

// Large shapes take paths that the check of small ones may miss.
static bool is_right_on_samples(const contest* match, const kiln_kernel* kernel) {
  for (size_t i = 0; i < match->sample_count; i++) {
    if (!kiln_tune_trusts(match->tuner, kernel, match->samples[i])) return false;
  }
  return true;
}

// False if the winner turned out to be wrong, so that the others must race again.
static bool try_to_decide(const contest* match, const kiln_choice* choice,
                          kiln_decision* decision) {
  size_t count;
  kiln_subject* subjects = list_subjects(match->tuner, choice, &count);
  const kiln_kernel* winner = subjects[0].kernel;
  const bool has_default = winner == choice->kernel;
  outcome result = count > 1 ? race(match, subjects, count) : (outcome){0, 1, 0};
  if (kiln_tune_wins(result.ratio, 0)) {
    // The heat's winner was partly lucky, so only fresh timings count.
    subjects[1] = subjects[result.index];
    result = race(match, subjects, 2);
    if (kiln_tune_wins(result.ratio, result.noise)) winner = subjects[1].kernel;
  }
  free(subjects);
  if (winner == NULL || winner == choice->kernel) return true;
  if (!is_right_on_samples(match, winner)) return false;
  char why[64] = "the default is wrong";
  if (has_default) (void)snprintf(why, sizeof why, "%.2f of the default's time", result.ratio);
  (void)snprintf(decision->value, sizeof decision->value, "%s  # %s", winner->name, why);
  return true;
}

static void decide(kiln_tuner* tuner, const kiln_choice* choice, double budget) {
  const kiln_operation* operation = choice->operation;
  const kiln_shape_kind* kind = &operation->kinds[choice->kind];
  contest match = {tuner, operation, .budget = budget};
  // Kinds depend on the vector length and the caches, so here a sample may belong to another.
  for (size_t i = 0; i < kind->sample_count && match.sample_count < MAX_SAMPLES; i++) {
    if (operation->kind_of(kiln_table_describe(tuner->shipped), kind->samples[i]) == choice->kind) {
      match.samples[match.sample_count++] = kind->samples[i];
    }
  }
  if (match.sample_count == 0) {
    if (kiln_tune_trusts(tuner, choice->kernel, NULL)) return;
    match.samples[match.sample_count++] = kind->samples[0];  // a wrong default must still go
  }
  char key[KILN_LAYER_NAME_BYTES];
  (void)snprintf(key, sizeof key, "%s %s", operation->name, kind->name);
  kiln_decision* decision = kiln_tune_decide(tuner, key);
  while (!try_to_decide(&match, choice, decision)) continue;
  kiln_tune_announce(decision);
}

static bool is_wanted(const kiln_choice* choice, const char* part) {
  return choice->kernel != NULL && strstr(choice->operation->name, part) != NULL;
}

void kiln_tune_table(kiln_tuner* tuner, const char* part) {
  size_t total = 0;
  size_t samples = 0;
  const kiln_choice* choice;
  for (size_t i = 0; (choice = kiln_table_choice_at(tuner->shipped, i)) != NULL; i++) {
    total += is_wanted(choice, part);
    samples += choice->operation->kinds[choice->kind].sample_count;
  }
  if (total == 0) {
    kiln_cli_error(tuner->cli, KILN_CLI_FAILED, "no operation's name holds '%s'", part);
    tuner->failed = true;
  }
  for (size_t i = 0, done = 0; done < total; i++) {
    choice = kiln_table_choice_at(tuner->shipped, i);
    if (!is_wanted(choice, part)) continue;
    kiln_tune_progress(tuner, "table", done++, total, choice->operation->name);
    decide(tuner, choice, racing_seconds / 2 / (double)samples);
  }
  kiln_tune_progress(tuner, "table", total, total, "");
}
