// `kiln tune`
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/system.h"
#include "support/costs.h"
#include "tune_costs.h"
#include "tune_layer.h"
#include "tune_layers_file.h"
#include "tune_profile.h"
#include "tune_table.h"

// `operations` is NULL to leave the table alone.
static void tune(kiln_tuner* tuner, const char* operations, const kiln_layers* layers) {
  const double start = kiln_seconds_now();
  kiln_table_destroy(kiln_tune_preview(tuner));  // so that a bad file fails before any timing
  if (tuner->failed) return;
  const bool only_costs = operations != NULL && strcmp(operations, "cost") == 0;
  if (operations != NULL && !only_costs) kiln_tune_table(tuner, operations);
  const bool is_whole = operations != NULL && operations[0] == '\0';
  if (only_costs || (is_whole && !kiln_costs_are_fitted(kiln_table_describe(tuner->shipped)))) {
    kiln_tune_costs(tuner);
  }
  for (size_t i = 0; i < layers->count && !tuner->failed; i++) {
    char key[KILN_LAYER_NAME_BYTES];
    kiln_layer_key(&layers->shapes[i], key);
    kiln_tune_progress(tuner, "layer", i, layers->count, key);
    kiln_tune_layer(tuner, &layers->shapes[i]);
  }
  kiln_tune_progress(tuner, "layer", 0, 0, "");
  if (!kiln_tune_commit(tuner)) return;
  size_t changes = 0;
  for (size_t i = 0; i < tuner->decision_count; i++)
    changes += tuner->decisions[i].value[0] != '\0';
  printf("Tuned %zu choices in %.0f s: %zu changed, %zu candidates rejected. Use KILN_PROFILE=%s\n",
         tuner->decision_count, kiln_seconds_now() - start, changes, tuner->rejected, tuner->path);
}

int kiln_cli_tune(const kiln_cli* cli) {
  const char* output = "";
  const char* layers_path = NULL;
  const char* operations = "";
  const char* no_table = NULL;
  const char* progress = NULL;
  int status = kiln_cli_parse(
      cli, (kiln_cli_option[]){
               {"output", "FILE", "The profile to write or update; required", &output},
               {"layers", "FILE", "Also tune these convolutions: the output of KILN_LOG=1, or CSV",
                &layers_path},
               {"operation", "TEXT",
                "Tune only the operations whose name holds this; 'cost' is the planner's costs",
                &operations},
               {"no-table", NULL, "Tune only the layers", &no_table},
               {"progress", NULL, "Give every step a line on standard error: STAGE STEP/TOTAL",
                &progress},
               {0}});
  if (status != KILN_CLI_CONTINUE) return status;
  if (output[0] == '\0') return kiln_cli_error(cli, KILN_CLI_USAGE, "tune needs --output FILE");
  if (no_table != NULL && (layers_path == NULL || operations[0] != '\0')) {
    return kiln_cli_error(cli, KILN_CLI_USAGE, "--no-table needs --layers, and no --operation");
  }
  kiln_layers layers = {0};
  if (layers_path != NULL && !kiln_layers_load(&layers, layers_path)) {
    status = kiln_cli_error(cli, KILN_CLI_FAILED, "%s", layers.error);
  } else {
    kiln_tuner tuner;
    const bool opened = kiln_tuner_open(&tuner, cli, output);
    tuner.every_step = progress != NULL;
    if (opened) tune(&tuner, no_table ? NULL : operations, &layers);
    status = opened && !tuner.failed ? KILN_CLI_OK : KILN_CLI_FAILED;
    kiln_tuner_close(&tuner);
  }
  free(layers.shapes);
  return status;
}
