#ifndef KILN_CLI_TUNE_COSTS_H
#define KILN_CLI_TUNE_COSTS_H

#include "tune_session.h"

// Measures the planner's costs, and decides on those that are far from the shipped ones.
void kiln_tune_costs(kiln_tuner* tuner);

#endif  // KILN_CLI_TUNE_COSTS_H
