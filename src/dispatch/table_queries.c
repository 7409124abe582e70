// Queries on a finished table, or on the default one for NULL.
#include <string.h>

#include "dispatch/admission.h"
#include "dispatch/isa.h"
#include "dispatch/table.h"
#include "dispatch/tiles.h"
#include "support/error.h"

// The choice to hand out, which is the moment to ask for tiles if it needs them. A profile's choice
// also gives way for a small shape, since it was measured on larger ones. `shape` may be NULL.
static const kiln_choice* runnable(const kiln_table* table, const kiln_choice* choice,
                                   const size_t* shape) {
  if (table->stand_ins == NULL) return choice;
  const kiln_choice* stand_in = &table->stand_ins[choice - table->choices];
  if (stand_in->kernel == choice->kernel) return choice;
  const bool gains = shape == NULL || strcmp(choice->reason, "pin") == 0 ||
                     kiln_fills_tiles(choice->operation, shape);
  return gains && kiln_ask_for_tiles() ? choice : stand_in;
}

bool kiln_table_request_tiles(const kiln_table* table) {
  return kiln_resolve_table(&table) == KILN_OK && kiln_admits_tiles(table) && kiln_ask_for_tiles();
}

const kiln_table_info* kiln_table_describe(const kiln_table* table) {
  return kiln_resolve_table(&table) == KILN_OK ? &table->info : NULL;
}

const kiln_choice* kiln_table_choice_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->choice_count) return NULL;
  return runnable(
      table, table->listed_choices != NULL ? table->listed_choices[index] : &table->choices[index],
      NULL);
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
  const kiln_joined_feature* entry = &table->features[index];
  const bool is_refused = entry->state.obstacle == NULL && kiln_tiles_refusal() != NULL &&
                          entry->feature == kiln_feature_find(NULL, KILN_TILES_FEATURE);
  return is_refused ? kiln_tiles_refusal() : &entry->state;
}

const kiln_set_aside_line* kiln_table_set_aside_at(const kiln_table* table, size_t index) {
  if (kiln_resolve_table(&table) != KILN_OK || index >= table->set_aside_count) return NULL;
  return &table->set_aside[index].line;
}

const char* kiln_table_obstacle(const kiln_table* table, const kiln_kernel* kernel) {
  if (kiln_resolve_table(&table) != KILN_OK) return "there is no default table";
  if (kernel == NULL) return "there is no kernel";
  const char* obstacle = kiln_kernel_obstacle(table, kernel);
  return obstacle == NULL && kiln_needs_tiles(kernel) ? kiln_tiles_obstacle() : obstacle;
}

bool kiln_table_allows(const kiln_table* table, const kiln_kernel* kernel) {
  return kiln_table_obstacle(table, kernel) == NULL;
}

const kiln_layer_tuning* kiln_table_find_layer(const kiln_table* table, const char* layer) {
  if (kiln_resolve_table(&table) != KILN_OK || layer == NULL) return NULL;
  for (size_t i = table->layer_count; i-- > 0;) {  // the last line about a layer wins
    if (strcmp(table->layers[i].name, layer) != 0) continue;
    const kiln_layer_tuning* tuning = &table->layers[i].tuning;
    const bool needs_tiles = tuning->kernel != NULL && kiln_needs_tiles(tuning->kernel);
    return !needs_tiles || kiln_ask_for_tiles() ? tuning : NULL;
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
    const size_t kind = choices->operation->kind_of(&table->info, shape);
    const kiln_kernel* kernel = runnable(table, choices + kind, shape)->kernel;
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
