// The inside of a table, for the files that fill one.
#ifndef KILN_DISPATCH_TABLE_H
#define KILN_DISPATCH_TABLE_H

#include <kiln/table.h>

#include "dispatch/profile_text.h"

typedef struct {
  char name[KILN_LAYER_NAME_BYTES];
  kiln_layer_tuning tuning;
} kiln_tuned_layer;

typedef struct {
  const kiln_module* module;
  size_t first_operation, operation_count;
} kiln_joined_module;

struct kiln_table {
  kiln_table_info info;
  uint32_t allowed_isas;  // bit i: kiln_isas[i]
  size_t module_count, operation_count, choice_count, kernel_count;
  kiln_joined_module* modules;  // Kiln's own first
  kiln_choice** operations;     // each operation's first choice; those of its other kinds follow
  kiln_choice* choices;
  const kiln_kernel** kernels;
  size_t layer_count;
  kiln_tuned_layer* layers;  // in the profile's order
  char profile_words[768];   // info.profile
};

// The first choice of the operation with this name, or NULL.
kiln_choice* kiln_table_choices_of(const kiln_table* table, const char* operation);

// The kernel named by the `length` bytes at `name`. If the table has none such, or does not allow
// it, the error lists the valid choices.
kiln_status kiln_table_find_allowed(const kiln_table* table, const char* name, size_t length,
                                    const kiln_kernel** kernel);

kiln_status kiln_table_apply_pins(kiln_table* table, const char* pins);

#endif  // KILN_DISPATCH_TABLE_H
