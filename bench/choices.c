// How far the default and the tuned plan of each layer are from the best that a wider search finds.
//
// usage: kiln_choices LAYERS PROFILE SCRATCH, where SCRATCH is a free name for a file
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tune_layer.h"
#include "tune_layers_file.h"

enum { DEFAULT, TUNED, SEARCHED, PLANS, BREADTH = 2 };

typedef struct {
  size_t count;
  double log_sum[SEARCHED], worst[SEARCHED];
} tally;

static void print_plan(const char* role, const kiln_entrant* entrant) {
  char plan[192];
  kiln_plan_spell(entrant->plan, plan, sizeof plan);
  printf("%14s%-8s %s\n", "", role, plan);
}

// The three race afresh, so that none profits from the luck that made it win before.
static void judge(kiln_entrant* plans, tally* total) {
  kiln_trial_race(plans, PLANS, 0.25);
  // If the search found the default again, the two differ only in where their weights lie.
  if (kiln_plan_same(plans[DEFAULT].plan, plans[SEARCHED].plan)) plans[SEARCHED].ratio = INFINITY;
  size_t best = DEFAULT;
  for (size_t i = TUNED; i < PLANS; i++) best = plans[i].ratio < plans[best].ratio ? i : best;
  for (size_t i = DEFAULT; i < SEARCHED; i++) {
    const double loss = plans[i].ratio / plans[best].ratio;
    total->log_sum[i] += log(loss);
    total->worst[i] = fmax(total->worst[i], loss);
    printf("%6.3f ", loss);
  }
  total->count++;
  printf("%s  %.0f us\n", plans->trial->name, plans[best].seconds * 1e6);
  if (plans[best].ratio < 1 / 1.05) {
    print_plan("default", &plans[DEFAULT]);
    print_plan("best", &plans[best]);
  }
  (void)fflush(stdout);
}

static void measure(kiln_tuner* tuner, const kiln_table* tuned, const kiln_layer* shape,
                    tally* total) {
  kiln_trial trial;
  kiln_entrant plans[PLANS] = {0};
  const char* problem = kiln_trial_open(&trial, shape);
  if (problem == NULL) problem = kiln_trial_enter(&trial, tuner->shipped, &plans[DEFAULT]);
  if (problem == NULL) problem = kiln_trial_enter(&trial, tuned, &plans[TUNED]);
  if (problem == NULL) {
    kiln_tune_decide(tuner, trial.name);
    plans[SEARCHED] = kiln_tune_search(tuner, &trial, BREADTH);
  }
  if (plans[SEARCHED].op != NULL) {
    judge(plans, total);
  } else {
    kiln_cli_error(tuner->cli, 1, "%s: %s", trial.name, problem ? problem : "no plan was found");
    tuner->failed = true;
  }
  for (size_t i = 0; i < PLANS; i++) kiln_trial_withdraw(&plans[i]);
  kiln_trial_close(&trial);
}

static bool measure_all(const kiln_cli* cli, const kiln_layers* layers, const char* scratch) {
  kiln_tuner tuner;
  kiln_table* tuned = kiln_tuner_open(&tuner, cli, scratch) ? kiln_cli_table(cli) : NULL;
  tally total = {0};
  printf("default tuned  layer (each figure is a time over that of the best plan)\n");
  for (size_t i = 0; tuned != NULL && i < layers->count && !tuner.failed; i++) {
    measure(&tuner, tuned, &layers->shapes[i], &total);
  }
  const bool complete = total.count == layers->count;
  for (size_t i = DEFAULT; complete && i < SEARCHED; i++) {
    printf("%s, %zu layers: %-7s loses %.1f%% in geometric mean and %.1f%% at worst\n",
           cli->argv[1], total.count, i == DEFAULT ? "default" : "tuned",
           100 * expm1(total.log_sum[i] / (double)total.count), 100 * (total.worst[i] - 1));
  }
  kiln_table_destroy(tuned);
  kiln_tuner_close(&tuner);
  return complete;
}

int main(int argc, char** argv) {
  kiln_cli cli = {.program = "kiln_choices", .argc = argc, .argv = argv};
  if (argc != 4) return kiln_cli_error(&cli, KILN_CLI_USAGE, "expected LAYERS PROFILE SCRATCH");
  cli.table_config = (kiln_table_config){.size = sizeof(kiln_table_config),
                                         .max_isa = getenv("KILN_MAX_ISA"),
                                         .disable = getenv("KILN_DISABLE"),
                                         .profile = argv[2]};
  kiln_layers layers = {0};
  const bool loaded = kiln_layers_load(&layers, argv[1]);
  if (!loaded) kiln_cli_error(&cli, KILN_CLI_FAILED, "%s", layers.error);
  const bool measured = loaded && measure_all(&cli, &layers, argv[3]);
  free(layers.shapes);
  return measured ? KILN_CLI_OK : KILN_CLI_FAILED;
}
