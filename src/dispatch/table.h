// The inside of a table, for the files that fill one.
#ifndef KILN_DISPATCH_TABLE_H
#define KILN_DISPATCH_TABLE_H

#include <kiln/annex.h>
#include <kiln/table.h>
#include <string.h>

#include "dispatch/cpu.h"
#include "dispatch/profile_text.h"

typedef struct {
  char name[KILN_LAYER_NAME_BYTES];
  kiln_layer_tuning tuning;
} kiln_tuned_layer;

typedef struct {
  kiln_set_aside_line line;
  char reason[160];  // line.reason
} kiln_kept_line;

typedef struct {
  const kiln_module* module;
  size_t first_operation, operation_count;
} kiln_joined_module;

typedef struct {
  kiln_feature_state state;
  const kiln_feature* feature;
  const kiln_feature* const* own;  // all those of its module
} kiln_joined_feature;

struct kiln_table {
  kiln_table_info info;
  uint32_t allowed_isas;  // bit i: kiln_isas[i]
  size_t module_count, operation_count, choice_count, kernel_count, feature_count;
  kiln_joined_module* modules;  // Kiln's own first
  kiln_choice** operations;     // each operation's first choice; those of its other kinds follow
  kiln_choice* choices;
  kiln_choice* stand_ins;              // for each choice, without AMX; NULL if that is not admitted
  const kiln_choice** listed_choices;  // NULL if all are listed: see first_release.h
  const kiln_kernel** kernels;
  kiln_joined_feature* features;  // Kiln's own first
  size_t layer_count, set_aside_count;
  kiln_tuned_layer* layers;        // in the profile's order
  kiln_kept_line* set_aside;       // likewise
  char profile_words[768];         // info.profile
  char cpu_id[KILN_CPU_ID_BYTES];  // info.cpu_id
  kiln_costs costs;                // info.costs
};

static inline bool kiln_is_set(const char* option) { return option != NULL && option[0] != '\0'; }

// Moves `list` to its next name, past commas and blanks, and returns that name's length; 0 at the
// end, or if the list is NULL.
static inline size_t kiln_next_name(const char** list) {
  static const char separators[] = ", \t\r\n";
  if (*list == NULL) return 0;
  *list += strspn(*list, separators);
  return strcspn(*list, separators);
}

// The first choice of the operation with this name, or NULL.
static inline kiln_choice* kiln_table_choices_of(const kiln_table* table, const char* operation) {
  for (size_t i = 0; i < table->operation_count; i++) {
    if (strcmp(table->operations[i]->operation->name, operation) == 0) return table->operations[i];
  }
  return NULL;
}

// NULL if the table has no kernel of this name.
const kiln_kernel* kiln_table_find_kernel(const kiln_table* table, kiln_text name);

// If the table does not allow the kernel, the error says why and lists the valid choices.
kiln_status kiln_table_check_allowed(const kiln_table* table, const kiln_kernel* kernel);

kiln_status kiln_table_apply_pins(kiln_table* table, const char* pins);

#endif  // KILN_DISPATCH_TABLE_H
