// The measuring half of `kilngen sweep`.
//
//   sweep isa     prints the ISAs that this CPU runs
//   sweep check   prints "name<tab>failure" for each kernel that is wrong
//   sweep time    reads lines of "kind shape kernel kernel..." and prints a line of seconds for
//   each.
//                 The line is empty if the shape is not of that kind here; "-" stands for any.
#define _POSIX_C_SOURCE 200809L  // for getline and strtok_r

#include <kiln/table.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/check.h"
#include "harness/race.h"

static void check_all(void) {
  for (size_t i = 0; i < kiln_kernel_count(); i++) {
    const kiln_kernel* kernel = kiln_kernel_at(i);
    const kiln_verdict verdict = kiln_check_isolated(kiln_subject_of(NULL, kernel, NULL), NULL);
    if (!verdict.passed) printf("%s\t%s\n", kernel->name, verdict.failure);
  }
}

static bool is_of_kind(const kiln_operation* operation, const size_t* shape, const char* kind) {
  const size_t found = operation->kind_of(kiln_table_describe(NULL), shape);
  return strcmp(kind, "-") == 0 || strcmp(kind, operation->kinds[found].name) == 0;
}

static void time_line(char* line, kiln_subject* subjects, kiln_runner* runners) {
  char* rest;
  const char* kind = strtok_r(line, " \n", &rest);
  char* sizes = strtok_r(NULL, " \n", &rest);
  size_t shape[KILN_MAX_DIMENSIONS] = {0};
  for (size_t i = 0; i < KILN_MAX_DIMENSIONS && *sizes != '\0'; i++) {
    shape[i] = strtoul(sizes + (i > 0), &sizes, 10);
  }
  size_t count = 0;
  for (const char* name; (name = strtok_r(NULL, " \n", &rest)) != NULL;) {
    subjects[count++] = kiln_subject_of(NULL, kiln_kernel_find(name), NULL);
  }
  if (count > 0 && is_of_kind(subjects->operation, shape, kind)) {
    kiln_race_kernels(subjects, count, shape, 0.4, runners);
    for (size_t i = 0; i < count; i++) printf("%g ", runners[i].ratio * runners[0].seconds);
  }
  printf("\n");
}

static int time_all(void) {
  kiln_subject* subjects = calloc(kiln_kernel_count(), sizeof *subjects);
  kiln_runner* runners = calloc(kiln_kernel_count(), sizeof *runners);
  const bool allocated = subjects != NULL && runners != NULL;
  char* line = NULL;
  for (size_t capacity = 0; allocated && getline(&line, &capacity, stdin) > 0;) {
    time_line(line, subjects, runners);
  }
  free(line);
  free(runners);
  free(subjects);
  return allocated ? 0 : 1;
}

int main(int argc, char** argv) {
  (void)kiln_table_request_tiles(NULL);
  const char* mode = argc == 2 ? argv[1] : "";
  if (strcmp(mode, "time") == 0) return time_all();
  if (strcmp(mode, "check") == 0) {
    check_all();
    return 0;
  }
  for (size_t i = 0; kiln_isa_at(i) != NULL; i++) {
    if (kiln_isa_supported(kiln_isa_at(i))) puts(kiln_isa_at(i));
  }
  const kiln_feature_state* feature;
  for (size_t i = 0; (feature = kiln_table_feature_at(NULL, i)) != NULL; i++) {
    if (feature->obstacle == NULL) puts(feature->name);
  }
  return 0;
}
