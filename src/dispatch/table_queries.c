// Queries on a finished table, or on the default one for NULL.
#include <string.h>

#include "dispatch/admission.h"
#include "dispatch/table.h"
#include "support/error.h"

const kiln_table_info* kiln_table_describe(const kiln_table* table) {
  return kiln_resolve_table(&table) == KILN_OK ? &table->info : NULL;
}

const kiln_choice* kiln_table_choice_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->choice_count) return NULL;
  return table->listed_choices != NULL ? table->listed_choices[index] : &table->choices[index];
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

const kiln_feature_state* kiln_table_feature_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->feature_count) return NULL;
  return &table->features[index].state;
}

const kiln_set_aside_line* kiln_table_set_aside_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->set_aside_count) return NULL;
  return &table->set_aside[index].line;
}

const char* kiln_table_obstacle(const kiln_table* table, const kiln_kernel* kernel) {
  if (kiln_resolve_table(&table) != KILN_OK) return "there is no default table";
  return kernel != NULL ? kiln_kernel_obstacle(table, kernel) : "there is no kernel";
}

bool kiln_table_allows(const kiln_table* table, const kiln_kernel* kernel) {
  return kiln_table_obstacle(table, kernel) == NULL;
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
