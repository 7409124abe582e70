#include "filter.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool contains(const char* text, const char* part) {
  for (; *text != '\0'; text++) {
    if (strncasecmp(text, part, strlen(part)) == 0) return true;
  }
  return false;
}

const kiln_kernel* kiln_cli_next_kernel(const kiln_cli_filter* filter, size_t* index) {
  for (;;) {
    const kiln_kernel* kernel = kiln_table_kernel_at(filter->table, (*index)++);
    if (kernel == NULL) return NULL;
    if (filter->family && strcasecmp(filter->family, kernel->family) != 0) continue;
    if (filter->isa && strcasecmp(filter->isa, kernel->isa) != 0) continue;
    if (filter->name == NULL || contains(kernel->name, filter->name)) return kernel;
  }
}

const char* kiln_cli_isa_at(const kiln_table* table, size_t index) {
  size_t bases = 0;
  while (kiln_isa_at(bases) != NULL) bases++;
  if (index < bases) return kiln_isa_at(index);
  const kiln_feature_state* feature = kiln_table_feature_at(table, index - bases);
  return feature != NULL ? feature->name : NULL;
}

static const kiln_kernel* first_kernel(kiln_cli_filter filter) {
  return kiln_cli_next_kernel(&filter, &(size_t){0});
}

static int refuse_empty(const kiln_cli* cli, const kiln_cli_filter* filter) {
  const kiln_table* table = filter->table;
  kiln_cli_error(cli, KILN_CLI_USAGE,
                 "no kernel of this build has family '%s', ISA '%s' and name '*%s*'",
                 filter->family ? filter->family : "*", filter->isa ? filter->isa : "*",
                 filter->name ? filter->name : "");
  (void)fputs("families:", stderr);
  const kiln_kernel* kernel;
  for (size_t i = 0; (kernel = kiln_table_kernel_at(table, i)) != NULL; i++) {
    if (kernel == first_kernel((kiln_cli_filter){table, .family = kernel->family})) {
      (void)fprintf(stderr, " %s", kernel->family);
    }
  }
  (void)fputs("\nISAs:", stderr);
  const char* isa;
  for (size_t i = 0; (isa = kiln_cli_isa_at(table, i)) != NULL; i++) {
    if (first_kernel((kiln_cli_filter){table, .isa = isa})) (void)fprintf(stderr, " %s", isa);
  }
  (void)fputc('\n', stderr);
  return KILN_CLI_USAGE;
}

int kiln_cli_run_filtered(const kiln_cli* cli,
                          int (*run)(const kiln_cli* cli, const kiln_cli_filter* filter)) {
  kiln_cli_filter filter = {0};
  const kiln_cli_option options[] = {
      {"family", "NAME", "Only the kernels of this family", &filter.family},
      {"isa", "NAME", "Only the kernels of this base level or feature", &filter.isa},
      {"name", "TEXT", "Only the kernels with this text in their name", &filter.name},
      {"json", NULL, "Print JSON", &filter.json},
      {0}};
  int status = kiln_cli_parse(cli, options);
  if (status != KILN_CLI_CONTINUE) return status;
  kiln_table* table = kiln_cli_table(cli);
  if (table == NULL) return KILN_CLI_FAILED;
  filter.table = table;
  status = first_kernel(filter) ? run(cli, &filter) : refuse_empty(cli, &filter);
  kiln_table_destroy(table);
  return status;
}
