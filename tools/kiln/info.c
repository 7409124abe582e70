// `kiln info`
#include <kiln/cpus.h>
#include <stdio.h>

#include "command.h"

static void print_features_json(const kiln_table* table) {
  printf(",\n \"features\": [");
  const kiln_feature_state* feature;
  for (size_t i = 0; (feature = kiln_table_feature_at(table, i)) != NULL; i++) {
    kiln_cli_json_field(i == 0 ? "\n  {" : ",\n  {", "name", feature->name);
    kiln_cli_json_field(", ", "base", feature->base);
    printf(", \"found\": %s, \"in_use\": %s", kiln_cli_json_bool(feature->found),
           kiln_cli_json_bool(feature->obstacle == NULL));
    kiln_cli_json_field(", ", "reason", feature->obstacle);
    putchar('}');
  }
  putchar(']');
}

static void print_set_aside_json(const kiln_table* table) {
  printf(",\n \"set_aside\": [");
  const kiln_set_aside_line* aside;
  for (size_t i = 0; (aside = kiln_table_set_aside_at(table, i)) != NULL; i++) {
    printf("%s\n  {\"line\": %zu", i == 0 ? "" : ",", aside->line);
    kiln_cli_json_field(", ", "reason", aside->reason);
    putchar('}');
  }
  putchar(']');
}

static void print_json(const kiln_table* table) {
  const kiln_table_info* info = kiln_table_describe(table);
  kiln_cli_json_field("{\"format_version\": 1, ", "version", kiln_version());
  kiln_cli_json_field(",\n ", "cpu", info->cpu.name);
  kiln_cli_json_field(", ", "cpu_id", info->cpu_id);
  printf(", \"cpus\": %zu", kiln_available_cpus());
  printf(", \"detected\": %s, \"l1_bytes\": %zu, \"l2_bytes\": %zu, \"l3_bytes\": %zu",
         kiln_cli_json_bool(info->cpu.detected), info->cpu.l1_bytes, info->cpu.l2_bytes,
         info->cpu.l3_bytes);
  kiln_cli_json_field(",\n ", "isa", info->isa);
  kiln_cli_json_field(", ", "profile", info->profile);
  print_set_aside_json(table);
  print_features_json(table);
  printf(",\n \"table\": [");
  const kiln_choice* choice;
  for (size_t i = 0; (choice = kiln_table_choice_at(table, i)) != NULL; i++) {
    kiln_cli_json_field(i == 0 ? "\n  {" : ",\n  {", "operator", choice->operation->name);
    kiln_cli_json_field(", ", "family", choice->operation->family);
    kiln_cli_json_field(", ", "shapes", choice->operation->kinds[choice->kind].name);
    kiln_cli_json_field(", ", "kernel", choice->kernel ? choice->kernel->name : NULL);
    kiln_cli_json_field(", ", "reason", choice->reason);
    putchar('}');
  }
  printf("\n]}\n");
}

// Whether every kind of shape of the operation that starts at `index` has the same choice.
static bool is_uniform(const kiln_table* table, size_t index) {
  const kiln_choice* first = kiln_table_choice_at(table, index);
  for (size_t kind = 1; kind < first->operation->kind_count; kind++) {
    const kiln_choice* other = kiln_table_choice_at(table, index + kind);
    if (other->kernel != first->kernel || other->reason != first->reason) return false;
  }
  return true;
}

// "Features avx512vnni (this CPU has avxvnni avx512vnni)", and why any that it has is not in use.
static void print_features(const kiln_table* table) {
  const kiln_feature_state* feature;
  size_t found = 0;
  size_t in_use = 0;
  printf("Features");
  for (size_t i = 0; (feature = kiln_table_feature_at(table, i)) != NULL; i++) {
    found += feature->found;
    in_use += feature->obstacle == NULL;
    if (feature->obstacle == NULL) printf(" %s", feature->name);
  }
  printf("%s (this CPU has%s", in_use == 0 ? " none" : "", found == 0 ? " none" : "");
  for (size_t i = 0; (feature = kiln_table_feature_at(table, i)) != NULL; i++) {
    if (feature->found) printf(" %s", feature->name);
  }
  printf(")\n");
  for (size_t i = 0; (feature = kiln_table_feature_at(table, i)) != NULL; i++) {
    if (feature->found && feature->obstacle)
      printf("%9s%s: %s\n", "", feature->name, feature->obstacle);
  }
}

static void print_text(const kiln_table* table) {
  const kiln_table_info* info = kiln_table_describe(table);
  printf("CPU      %s%s\n", info->cpu.name, info->cpu.detected ? "" : " (caches are guessed)");
  if (info->cpu_id != NULL) printf("CPU id   %s\n", info->cpu_id);
  printf("CPUs     %zu available to this process\n", kiln_available_cpus());
  printf("Caches   L1 %zu KiB, L2 %zu KiB, L3 %zu KiB\n", info->cpu.l1_bytes >> 10,
         info->cpu.l2_bytes >> 10, info->cpu.l3_bytes >> 10);
  printf("ISA      %s (this CPU has", info->isa);
  const char* isa;
  for (size_t i = 0; (isa = kiln_isa_at(i)) != NULL; i++) {
    if (kiln_isa_supported(isa)) printf(" %s", isa);
  }
  printf(")\n");
  print_features(table);
  if (info->profile != NULL) printf("Profile  %s\n", info->profile);
  const kiln_set_aside_line* aside;
  for (size_t i = 0; (aside = kiln_table_set_aside_at(table, i)) != NULL; i++) {
    printf("%9sline %zu is set aside: %s\n", "", aside->line, aside->reason);
  }

  printf("\n%-32s %-14s %-48s %s\n", "OPERATOR", "SHAPES", "KERNEL", "REASON");
  const kiln_choice* choice;
  for (size_t i = 0; (choice = kiln_table_choice_at(table, i)) != NULL;) {
    const kiln_operation* operation = choice->operation;
    const bool uniform = choice->kind == 0 && is_uniform(table, i);
    printf("%-32s %-14s %-48s %s\n", operation->name,
           uniform ? "all" : operation->kinds[choice->kind].name,
           choice->kernel ? choice->kernel->name : "-", choice->reason);
    i += uniform ? operation->kind_count : 1;
  }
}

int kiln_cli_info(const kiln_cli* cli) {
  const char* json = NULL;
  const int status =
      kiln_cli_parse(cli, (kiln_cli_option[]){{"json", NULL, "Print JSON", &json}, {0}});
  if (status != KILN_CLI_CONTINUE) return status;
  kiln_table* table = kiln_cli_table(cli);
  if (table == NULL) return KILN_CLI_FAILED;
  (json ? print_json : print_text)(table);
  kiln_table_destroy(table);
  return KILN_CLI_OK;
}
