#define _POSIX_C_SOURCE 200809L  // for isatty

#include "tune_session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/case.h"
#include "harness/check.h"
#include "harness/race.h"

// Below this, a gain depends on where the buffers happened to land.
static const double least_gain = 0.015;

static void* require_memory(void* memory) {
  if (memory != NULL) return memory;
  (void)fputs("kiln: error: out of memory; the profile is unchanged\n", stderr);
  exit(KILN_CLI_FAILED);
}

void* kiln_tune_allocate(size_t count, size_t size) {
  return require_memory(calloc(count != 0 ? count : 1, size));
}

bool kiln_tuner_open(kiln_tuner* tuner, const kiln_cli* cli, const char* path) {
  kiln_cli plain = *cli;
  plain.table_config.profile = plain.table_config.pins = NULL;
  *tuner = (kiln_tuner){cli, path, kiln_cli_table(&plain)};
  if (tuner->shipped == NULL) return false;
  size_t kernels = 0;
  while (kiln_table_kernel_at(tuner->shipped, kernels) != NULL) kernels++;
  tuner->trust = kiln_tune_allocate(kernels, sizeof *tuner->trust);
  return true;
}

void kiln_tuner_close(kiln_tuner* tuner) {
  kiln_table_destroy(tuner->shipped);
  free(tuner->decisions);
  free(tuner->trust);
}

kiln_decision* kiln_tune_decide(kiln_tuner* tuner, const char* key) {
  const size_t bytes = (tuner->decision_count + 1) * sizeof(kiln_decision);
  tuner->decisions = require_memory(realloc(tuner->decisions, bytes));
  kiln_decision* decision = &tuner->decisions[tuner->decision_count++];
  (void)snprintf(decision->key, sizeof decision->key, "%s", key);
  decision->value[0] = '\0';
  return decision;
}

static void clear_progress(void) {
  if (isatty(STDERR_FILENO)) (void)fputs("\r\033[K", stderr);
}

void kiln_tune_reject(kiln_tuner* tuner, const char* what, const char* why) {
  clear_progress();
  (void)fprintf(stderr, "rejected %s: %s\n", what, why);
  tuner->rejected++;
}

bool kiln_tune_trusts(kiln_tuner* tuner, const kiln_kernel* kernel, const size_t* shape) {
  if (!kiln_table_allows(tuner->shipped, kernel)) return false;
  if (!kiln_has_harness(kernel, tuner->cli->harnesses)) return false;
  size_t index = 0;
  while (kiln_table_kernel_at(tuner->shipped, index) != kernel) index++;
  enum kiln_trust* trust = &tuner->trust[index];
  if (*trust == KILN_UNCHECKED || (*trust == KILN_TRUSTED && shape != NULL)) {
    const kiln_subject subject = kiln_subject_of(tuner->shipped, kernel, tuner->cli->harnesses);
    const kiln_verdict verdict = kiln_check_isolated(subject, shape);
    if (!verdict.passed) kiln_tune_reject(tuner, kernel->name, verdict.failure);
    *trust = verdict.passed ? KILN_TRUSTED : KILN_REJECTED;
  }
  return *trust == KILN_TRUSTED;
}

bool kiln_tune_wins(double ratio, double noise) { return 1 - ratio > fmax(noise, least_gain); }

void kiln_tune_progress(const kiln_tuner* tuner, const char* stage, size_t done, size_t total,
                        const char* item) {
  clear_progress();
  if (done == total) return;
  if (isatty(STDERR_FILENO) && !tuner->every_step) {
    (void)fprintf(stderr, "%s %zu/%zu %.56s", stage, done + 1, total, item);
  } else if (tuner->every_step || done == 0 || done * 10 / total != (done - 1) * 10 / total) {
    (void)fprintf(stderr, "%s %zu/%zu\n", stage, done + 1, total);
  }
}

void kiln_tune_announce(const kiln_decision* decision) {
  if (decision->value[0] == '\0') return;
  clear_progress();
  printf("%s -> %s\n", decision->key, decision->value);
  (void)fflush(stdout);
}
