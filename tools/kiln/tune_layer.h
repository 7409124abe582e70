#ifndef KILN_CLI_TUNE_LAYER_H
#define KILN_CLI_TUNE_LAYER_H

#include "tune_session.h"
#include "tune_trial.h"

// Races plans by algorithm, then block, then kernel, and develops the fastest `breadth` of each
// stage. The trial must have had an entrant, and the latest decision must be that of this layer.
// Returns the winner, for the caller to withdraw; its `op` is NULL if there is none.
kiln_entrant kiln_tune_search(kiln_tuner* tuner, kiln_trial* trial, size_t breadth);

void kiln_tune_layer(kiln_tuner* tuner, const kiln_layer* layer);

#endif  // KILN_CLI_TUNE_LAYER_H
