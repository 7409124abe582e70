// The profile that a tuning writes.
#ifndef KILN_CLI_TUNE_PROFILE_H
#define KILN_CLI_TUNE_PROFILE_H

#include "tune_session.h"

// The table that the profile would give with the decisions so far. NULL after an error, as when
// the old profile is damaged or a new one cannot be written.
kiln_table* kiln_tune_preview(kiln_tuner* tuner);

// Replaces the profile in one step, keeping all that the decisions do not mention.
bool kiln_tune_commit(kiln_tuner* tuner);

#endif  // KILN_CLI_TUNE_PROFILE_H
