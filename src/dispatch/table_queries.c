// Queries on a finished table.
#include "dispatch/table.h"

#include <string.h>

#include "support/error.h"

kiln_choice* kiln_table_choices_of(const kiln_table* table, const char* operation) {
  for (size_t i = 0; i < table->operation_count; i++) {
    if (strcmp(table->operations[i]->operation->name, operation) == 0) return table->operations[i];
  }
  return NULL;
}

const kiln_table_info* kiln_table_describe(const kiln_table* table) {
  return kiln_resolve_table(&table) == KILN_OK ? &table->info : NULL;
}

const kiln_choice* kiln_table_choice_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->choice_count) return NULL;
  return &table->choices[index];
}

const kiln_kernel* kiln_table_kernel_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->kernel_count) return NULL;
  return table->kernels[index];
}

const kiln_operation* kiln_table_find_operation(const kiln_table* table, const char* name) {
  if (kiln_resolve_table(&table) != KILN_OK || name == NULL) return NULL;
  const kiln_choice* choices = kiln_table_choices_of(table, name);
  return choices != NULL ? choices->operation : NULL;
}

const kiln_layer_tuning* kiln_table_find_layer(const kiln_table* table, const char* layer) {
  if (kiln_resolve_table(&table) != KILN_OK || layer == NULL) return NULL;
  for (size_t i = table->layer_count; i-- > 0;) {  // the last line about a layer wins
    if (strcmp(table->layers[i].name, layer) == 0) return &table->layers[i].tuning;
  }
  return NULL;
}

const kiln_kernel* kiln_table_select(const kiln_table* table, const kiln_module* module,
                                     size_t operation, const size_t* shape) {
  if (kiln_resolve_table(&table) != KILN_OK) return NULL;
  for (size_t i = 0; i < table->module_count; i++) {
    const kiln_joined_module* joined = &table->modules[i];
    if (joined->module != module) continue;
    if (operation >= joined->operation_count) {
      kiln_error_set("no operation has the keys given to the selector");
      return NULL;
    }
    const kiln_choice* choices = table->operations[joined->first_operation + operation];
    const kiln_kernel* kernel = choices[choices->operation->kind_of(&table->info, shape)].kernel;
    if (kernel == NULL) {
      kiln_error_set("%s has no kernel: its family, %s, was left out of this build",
                     choices->operation->name, choices->operation->family);
    }
    return kernel;
  }
  kiln_error_set("module %s has not joined this table: list it in kiln_table_options.modules",
                 module != NULL ? module->name : "NULL");
  return NULL;
}
