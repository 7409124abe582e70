// `kiln list`
#include <stdio.h>

#include "filter.h"
#include "support/layer.h"

static bool is_chosen(const kiln_table* table, const kiln_kernel* kernel) {
  const kiln_choice* choice;
  for (size_t i = 0; (choice = kiln_table_choice_at(table, i)) != NULL; i++) {
    if (choice->kernel == kernel) return true;
  }
  return false;
}

static void print_packing(const kiln_kernel* kernel) {
  if (kiln_kernel_panel(kernel) == 0) {
    kiln_cli_json_field(", ", "packing", NULL);
    return;
  }
  kiln_cli_json_field(", \"packing\": {", "type", kiln_type_name(kiln_kernel_weight_type(kernel)));
  printf(", \"panel\": %zu, \"k_group\": %zu}", kiln_kernel_panel(kernel),
         kiln_kernel_k_group(kernel));
}

static void print_json(const kiln_cli_filter* filter) {
  printf("{\"format_version\": 1, \"kernels\": [");
  const char* opening = "\n  {";
  const kiln_kernel* kernel;
  for (size_t i = 0; (kernel = kiln_cli_next_kernel(filter, &i)) != NULL; opening = ",\n  {") {
    kiln_cli_json_field(opening, "name", kernel->name);
    kiln_cli_json_field(", ", "family", kernel->family);
    kiln_cli_json_field(", ", "operator", kernel->operation);
    kiln_cli_json_field(", ", "isa", kernel->isa);
    kiln_cli_json_field(", ", "base", kiln_kernel_base(kernel));
    kiln_cli_json_field(", ", "parameters", kernel->parameters);
    kiln_cli_json_field(", ", "limits", kernel->limits);
    printf(", \"tile_rows\": %zu, \"tile_columns\": %zu", kernel->tile_rows, kernel->tile_columns);
    print_packing(kernel);
    printf(", \"supported\": %s, \"chosen\": %s}",
           kiln_cli_json_bool(kiln_table_allows(filter->table, kernel)),
           kiln_cli_json_bool(is_chosen(filter->table, kernel)));
  }
  printf("\n]}\n");
}

static void print_text(const kiln_cli_filter* filter) {
  printf("%-52s %-18s %-10s %s\n", "KERNEL", "FAMILY", "ISA", "STATE");
  const kiln_kernel* kernel;
  for (size_t i = 0; (kernel = kiln_cli_next_kernel(filter, &i)) != NULL;) {
    const char* state = kiln_table_obstacle(filter->table, kernel);
    if (state == NULL) state = is_chosen(filter->table, kernel) ? "chosen" : "available";
    printf("%-52s %-18s %-10s %s\n", kernel->name, kernel->family, kernel->isa, state);
  }
}

static int list(const kiln_cli* cli, const kiln_cli_filter* filter) {
  (void)cli;
  (filter->json ? print_json : print_text)(filter);
  return KILN_CLI_OK;
}

int kiln_cli_list(const kiln_cli* cli) { return kiln_cli_run_filtered(cli, list); }
