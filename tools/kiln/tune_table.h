#ifndef KILN_CLI_TUNE_TABLE_H
#define KILN_CLI_TUNE_TABLE_H

#include "tune_session.h"

// Decides for each kind of shape of the operations whose name holds `part`.
void kiln_tune_table(kiln_tuner* tuner, const char* part);

#endif  // KILN_CLI_TUNE_TABLE_H
