// `kiln check`
#include "harness/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "filter.h"
#include "harness/case.h"

typedef struct {
  const char* isa;
  size_t passed, failed, skipped, cases;
  const char* why_skipped;
} tally;

// An empty tally for each ISA, ending at a NULL name. NULL if memory runs out.
static tally* start_tallies(const kiln_table* table) {
  size_t isas = 0;
  while (kiln_cli_isa_at(table, isas) != NULL) isas++;
  tally* counts = calloc(isas + 1, sizeof *counts);
  for (size_t i = 0; counts != NULL && i < isas; i++) counts[i].isa = kiln_cli_isa_at(table, i);
  return counts;
}

static tally* tally_of(tally* counts, const char* isa) {
  while (counts[1].isa != NULL && strcmp(counts->isa, isa) != 0) counts++;
  return counts;
}

static void check_one(const kiln_cli* cli, const kiln_cli_filter* filter, const kiln_kernel* kernel,
                      tally* count) {
  const char* why_skipped = kiln_table_obstacle(filter->table, kernel);
  if (!kiln_has_harness(kernel, cli->harnesses)) why_skipped = "this program has no harness for it";
  kiln_verdict verdict = {0};
  if (why_skipped != NULL) {
    count->skipped++;
    count->why_skipped = why_skipped;
  } else {
    verdict = kiln_check_isolated(kiln_subject_of(filter->table, kernel, cli->harnesses), NULL);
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

static void print_tally(const kiln_cli_filter* filter, const tally* count) {
  const char* isa = count->isa;
  if (filter->json) {
    kiln_cli_json_field("\n  {", "isa", isa);
    printf(", \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu}", count->passed, count->failed,
           count->skipped);
    return;
  }
  if (count->passed + count->failed != 0) {
    printf("%-10s %4zu passed, %zu failed (%zu cases)\n", isa, count->passed, count->failed,
           count->cases);
  }
  if (count->skipped != 0) {
    printf("%-10s %4zu skipped: %s\n", isa, count->skipped, count->why_skipped);
  }
}

static int check(const kiln_cli* cli, const kiln_cli_filter* filter) {
  tally* counts = start_tallies(filter->table);
  if (counts == NULL) return kiln_cli_error(cli, KILN_CLI_FAILED, "out of memory");
  tally total = {0};
  if (filter->json) printf("{\"format_version\": 1, \"kernels\": [");
  const kiln_kernel* kernel;
  for (size_t i = 0, done = 0; (kernel = kiln_cli_next_kernel(filter, &i)) != NULL; done++) {
    if (filter->json && done != 0) putchar(',');
    check_one(cli, filter, kernel, tally_of(counts, kernel->isa));
  }

  if (filter->json) printf("\n], \"isas\": [");
  for (const tally* count = counts; count->isa != NULL; count++) {
    if (count->passed + count->failed + count->skipped == 0) continue;
    if (filter->json && total.passed + total.failed + total.skipped != 0) putchar(',');
    print_tally(filter, count);
    total.passed += count->passed;
    total.failed += count->failed;
    total.skipped += count->skipped;
  }
  free(counts);
  printf(filter->json ? "\n], \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu}\n"
                      : "total      %4zu passed, %zu failed, %zu skipped\n",
         total.passed, total.failed, total.skipped);
  if (total.passed + total.failed == 0) {
    return kiln_cli_error(cli, KILN_CLI_FAILED, "every kernel was skipped, so nothing was checked");
  }
  return total.failed == 0 ? KILN_CLI_OK : KILN_CLI_FAILED;
}

int kiln_cli_check(const kiln_cli* cli) { return kiln_cli_run_filtered(cli, check); }
