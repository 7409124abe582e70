// The state of one tuning, and what it tells the user.
#ifndef KILN_CLI_TUNE_SESSION_H
#define KILN_CLI_TUNE_SESSION_H

#include "command.h"
#include "support/layer.h"

// A line of the profile: "key -> value". An empty value stands for the default, which needs none.
typedef struct {
  char key[KILN_LAYER_NAME_BYTES], value[256];
} kiln_decision;

typedef struct {
  const kiln_cli* cli;
  const char* path;     // of the profile
  kiln_table* shipped;  // with no profile and no pins
  kiln_decision* decisions;
  size_t decision_count;
  enum kiln_trust { KILN_UNCHECKED, KILN_TRUSTED, KILN_REJECTED } * trust;  // by kernel
  size_t rejected;
  bool every_step;  // of progress gets a line of its own
  bool failed;      // an error has been printed, and the work must stop
} kiln_tuner;

// Close the tuner even if this fails.
bool kiln_tuner_open(kiln_tuner* tuner, const kiln_cli* cli, const char* path);
void kiln_tuner_close(kiln_tuner* tuner);

void* kiln_tune_allocate(size_t count, size_t size);  // zeroed; exits if memory runs out

// A new decision, for the default. Valid until the next call.
kiln_decision* kiln_tune_decide(kiln_tuner* tuner, const char* key);

// Whether the kernel may run here and is right, on `shape` too unless that is NULL. Reports it if
// not.
bool kiln_tune_trusts(kiln_tuner* tuner, const kiln_kernel* kernel, const size_t* shape);
void kiln_tune_reject(kiln_tuner* tuner, const char* what, const char* why);

// Whether a challenger that takes `ratio` of the default's time has won by more than `noise`.
bool kiln_tune_wins(double ratio, double noise);

// On standard error: one changing line on a terminal, and otherwise a line for each tenth, unless
// `every_step` is set.
void kiln_tune_progress(const kiln_tuner* tuner, const char* stage, size_t done, size_t total,
                        const char* item);

// Prints a decision that is not for the default.
void kiln_tune_announce(const kiln_decision* decision);

#endif  // KILN_CLI_TUNE_SESSION_H
