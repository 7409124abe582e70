// `kiln check`
#define _POSIX_C_SOURCE 200809L  // for sigsetjmp

#include <stdio.h>
#include <string.h>

#include "filter.h"

#ifdef __wasm__  // has no signals
static kiln_verdict check_surviving_faults(kiln_subject subject) {
  return kiln_check_kernel(subject);
}
#else
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

static void handle_faults(void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  sigaction(SIGILL, &action, NULL);
}

// A kernel that touches an unmapped page fails by name, and the others still get checked.
static kiln_verdict check_surviving_faults(kiln_subject subject) {
  static kiln_verdict verdict;
  switch (sigsetjmp(recovery, 1)) {
    case 0:
      handle_faults(recover);
      verdict = kiln_check_kernel(subject);
      break;
    case SIGILL:
      verdict = (kiln_verdict){.failure = "it ran an instruction that this CPU lacks"};
      break;
    default:
      verdict = (kiln_verdict){.failure = "it touched memory outside its buffers"};
  }
  handle_faults(SIG_DFL);
  return verdict;
}
#endif

enum { MAX_ISAS = 32 };  // the bits of a table's set of ISAs

typedef struct {
  size_t passed, failed, skipped, cases;
  const char* why_skipped;
} tally;

static void check_one(const kiln_cli* cli, const kiln_cli_filter* filter, const kiln_kernel* kernel,
                      tally* count) {
  const char* why_skipped = kiln_table_obstacle(filter->table, kernel);
  kiln_verdict verdict = {0};
  if (why_skipped != NULL) {
    count->skipped++;
    count->why_skipped = why_skipped;
  } else {
    verdict = check_surviving_faults(kiln_subject_of(filter->table, kernel, cli->harnesses));
    (*(verdict.passed ? &count->passed : &count->failed))++;
    count->cases += verdict.cases;
  }
  const char* failure = why_skipped || verdict.passed ? NULL : verdict.failure;
  if (filter->json) {
    kiln_cli_json_field("\n  {", "name", kernel->name);
    kiln_cli_json_field(", ", "isa", kernel->isa);
    kiln_cli_json_field(", ", "result", why_skipped ? "skipped" : failure ? "failed" : "passed");
    kiln_cli_json_field(", ", "reason", why_skipped ? why_skipped : failure);
    printf(", \"cases\": %zu}", verdict.cases);
  } else if (failure != NULL) {
    printf("FAILED %s: %s\n", kernel->name, failure);
  }
}

static void print_tally(const kiln_cli_filter* filter, const char* isa, const tally* count) {
  if (filter->json) {
    kiln_cli_json_field("\n  {", "isa", isa);
    printf(", \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu}", count->passed, count->failed,
           count->skipped);
  } else if (count->skipped != 0) {
    printf("%-9s %4zu skipped: %s\n", isa, count->skipped, count->why_skipped);
  } else {
    printf("%-9s %4zu passed, %zu failed (%zu cases)\n", isa, count->passed, count->failed,
           count->cases);
  }
}

static int check(const kiln_cli* cli, const kiln_cli_filter* filter) {
  tally counts[MAX_ISAS] = {0}, total = {0};
  if (filter->json) printf("{\"format_version\": 1, \"kernels\": [");
  const kiln_kernel* kernel;
  for (size_t i = 0, done = 0; (kernel = kiln_cli_next_kernel(filter, &i)) != NULL; done++) {
    size_t isa = 0;
    while (kiln_isa_at(isa + 1) != NULL && strcmp(kiln_isa_at(isa), kernel->isa) != 0) isa++;
    if (filter->json && done != 0) putchar(',');
    check_one(cli, filter, kernel, &counts[isa]);
  }

  if (filter->json) printf("\n], \"isas\": [");
  for (size_t isa = 0; kiln_isa_at(isa) != NULL; isa++) {
    const tally* count = &counts[isa];
    if (count->passed + count->failed + count->skipped == 0) continue;
    if (filter->json && total.passed + total.failed + total.skipped != 0) putchar(',');
    print_tally(filter, kiln_isa_at(isa), count);
    total.passed += count->passed;
    total.failed += count->failed;
    total.skipped += count->skipped;
  }
  printf(filter->json ? "\n], \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu}\n"
                      : "total     %4zu passed, %zu failed, %zu skipped\n",
         total.passed, total.failed, total.skipped);
  if (total.passed + total.failed == 0) {
    return kiln_cli_error(cli, KILN_CLI_FAILED, "every kernel was skipped, so nothing was checked");
  }
  return total.failed == 0 ? KILN_CLI_OK : KILN_CLI_FAILED;
}

int kiln_cli_check(const kiln_cli* cli) { return kiln_cli_run_filtered(cli, check); }
