// Builds a table: modules, then the ISAs, the shipped ranks, the profile and the pins.
#include <kiln/kernels.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/admission.h"
#include "dispatch/annex.h"
#include "dispatch/costs.h"
#include "dispatch/cpu.h"
#include "dispatch/first_release.h"
#include "dispatch/isa.h"
#include "dispatch/profile.h"
#include "dispatch/registry.h"
#include "dispatch/table.h"
#include "dispatch/tiles.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/sized.h"

static kiln_status count_modules(kiln_table* table, const kiln_module* const* outside) {
  table->module_count = 1;
  while (outside != NULL && outside[table->module_count - 1] != NULL) table->module_count++;
  table->modules = kiln_allocate(table->module_count * sizeof *table->modules, "the table");
  if (table->modules == NULL) return KILN_OUT_OF_MEMORY;
  for (size_t i = 0; i < table->module_count; i++) {
    const kiln_module* module = i == 0 ? &kiln_kernels : outside[i - 1];
    size_t count = 0;
    for (; module->operations[count].name != NULL; count++) {
      table->choice_count += module->operations[count].kind_count;
    }
    table->modules[i] = (kiln_joined_module){module, table->operation_count, count};
    table->operation_count += count;
    table->kernel_count += kiln_module_list(module, NULL);
  }
  return KILN_OK;
}

static kiln_status join_modules(kiln_table* table, const kiln_module* const* outside) {
  KILN_TRY(count_modules(table, outside));
  table->operations = kiln_allocate(table->operation_count * sizeof(kiln_choice*), "the table");
  table->choices = kiln_allocate(table->choice_count * sizeof(kiln_choice), "the table");
  table->kernels = kiln_allocate(table->kernel_count * sizeof(kiln_kernel*), "the table");
  if (!table->operations || !table->choices || !table->kernels) return KILN_OUT_OF_MEMORY;

  kiln_choice* choice = table->choices;
  const kiln_kernel** kernels = table->kernels;
  for (size_t i = 0; i < table->module_count; i++) {
    const kiln_joined_module* joined = &table->modules[i];
    kernels += kiln_module_list(joined->module, kernels);
    for (size_t j = 0; j < joined->operation_count; j++) {
      const kiln_operation* operation = &joined->module->operations[j];
      table->operations[joined->first_operation + j] = choice;
      for (size_t kind = 0; kind < operation->kind_count; kind++) {
        *choice++ = (kiln_choice){operation, kind, NULL, "not built"};
      }
    }
  }
  return KILN_OK;
}

// Names are how pins and profiles refer to things, so outside modules may not reuse any.
static kiln_status check_outside_names(const kiln_table* table) {
  for (size_t i = table->modules[0].operation_count; i < table->operation_count; i++) {
    const char* name = table->operations[i]->operation->name;
    if (kiln_table_choices_of(table, name) != table->operations[i]) {
      return KILN_INVALID("modules define the operation %s twice", name);
    }
  }
  for (size_t i = kiln_kernel_count(); i < table->kernel_count; i++) {
    const kiln_kernel* kernel = table->kernels[i];
    if (kiln_table_choices_of(table, kernel->operation) == NULL) {
      return KILN_INVALID("modules hold %s, whose operation is unknown", kernel->name);
    }
    for (size_t j = 0; j < i; j++) {
      if (strcmp(table->kernels[j]->name, kernel->name) == 0) {
        return KILN_INVALID("modules define the kernel %s twice", kernel->name);
      }
    }
  }
  return KILN_OK;
}

// Only for a kernel that the table allows, whose ISA is therefore known.
static size_t rank_of(const kiln_kernel* kernel) {
  const kiln_feature* feature = kiln_kernel_feature(kernel);
  return feature != NULL ? feature->rank : kiln_isa_find(kernel->isa)->rank;
}

// The default of a higher rank replaces that of a lower one; at the same rank, an outside module's
// replaces ours. Only a pin or a profile chooses a kernel that needs AMX's tiles.
static void apply_ranks(kiln_table* table) {
  const kiln_isa* highest = &kiln_isas[0];
  for (size_t i = 0; i < table->kernel_count; i++) {
    const kiln_kernel* kernel = table->kernels[i];
    if (kernel->default_kinds == 0 || !kiln_admits(table, kernel)) continue;
    if (kiln_needs_tiles(kernel)) continue;
    const size_t rank = rank_of(kernel);
    const bool of_base = kiln_kernel_feature(kernel) == NULL;
    if (of_base && rank > highest->rank) highest = kiln_isa_find(kernel->isa);
    kiln_choice* choices = kiln_table_choices_of(table, kernel->operation);
    for (size_t kind = 0; kind < choices->operation->kind_count; kind++) {
      const kiln_kernel* holder = choices[kind].kernel;
      if ((kernel->default_kinds >> kind & 1) && (!holder || rank_of(holder) <= rank)) {
        choices[kind].kernel = kernel;
        choices[kind].reason = "rank";
      }
    }
  }
  table->info.isa = highest->name;
  table->info.lanes = highest->lanes;
}

static kiln_status keep_ranked_choices(kiln_table* table) {
  if (!kiln_admits_tiles(table)) return KILN_OK;
  const size_t bytes = table->choice_count * sizeof *table->choices;
  table->stand_ins = kiln_allocate(bytes, "the table");
  if (table->stand_ins == NULL) return KILN_OUT_OF_MEMORY;
  memcpy(table->stand_ins, table->choices, bytes);
  return KILN_OK;
}

// A choice that needs no tiles stands in for itself.
static void settle_stand_ins(kiln_table* table) {
  for (size_t i = 0; table->stand_ins != NULL && i < table->choice_count; i++) {
    const kiln_choice choice = table->choices[i];
    if (choice.kernel != NULL && !kiln_needs_tiles(choice.kernel)) table->stand_ins[i] = choice;
  }
}

static kiln_status fill(kiln_table* table, const kiln_table_config* config) {
  table->info.cpu = kiln_detect_cpu();
  table->info.cpu_id = kiln_identify_cpu(table->cpu_id);
  KILN_TRY(join_modules(table, config->modules));
  KILN_TRY(check_outside_names(table));
  KILN_TRY(kiln_table_admit(table, config->max_isa, config->disable));
  apply_ranks(table);
  KILN_TRY(keep_ranked_choices(table));
  table->costs = kiln_shipped_costs(&table->info);
  table->info.costs = &table->costs;
  if (kiln_is_set(config->profile)) KILN_TRY(kiln_table_load_profile(table, config->profile));
  KILN_TRY(kiln_table_apply_pins(table, config->pins));
  kiln_table_yield_layers_to_pins(table);
  settle_stand_ins(table);
  return KILN_OK;
}

kiln_status kiln_table_create_from(const kiln_table_config* config, kiln_table** table) {
  KILN_REQUIRE(table);
  *table = NULL;
  kiln_table_config own = {0};
  if (config != NULL) KILN_READ_SIZED(own, config, modules);
  kiln_table* made = kiln_allocate_zeroed(sizeof *made, "the table");
  if (made == NULL) return KILN_OUT_OF_MEMORY;
  const kiln_status status = fill(made, &own);
  if (status == KILN_OK) {
    *table = made;
  } else {
    kiln_table_destroy(made);
  }
  return status;
}

kiln_status kiln_table_create(const kiln_table_options* options, kiln_table** table) {
  if (options == NULL) return kiln_table_create_from(NULL, table);
  const kiln_table_config config = {.size = sizeof config,
                                    .max_isa = options->max_isa,
                                    .profile = options->profile,
                                    .pins = options->pins,
                                    .modules = options->modules};
  KILN_TRY(kiln_table_create_from(&config, table));
  if ((*table)->module_count == 1) return KILN_OK;
  const kiln_status status = kiln_table_list_as_first_release(*table);
  if (status != KILN_OK) {
    kiln_table_destroy(*table);
    *table = NULL;
  }
  return status;
}

void kiln_table_destroy(kiln_table* table) {
  if (table == NULL) return;
  kiln_free(table->modules);
  kiln_free((void*)table->operations);
  kiln_free(table->choices);
  kiln_free(table->stand_ins);
  kiln_free((void*)table->listed_choices);
  kiln_free((void*)table->kernels);
  kiln_free(table->features);
  kiln_free(table->layers);
  kiln_free(table->set_aside);
  kiln_free(table);
}

// Threads that race here each build a table and one wins. A failure is not remembered, so that
// each thread gets its own message.
kiln_status kiln_table_default(const kiln_table** table) {
  static _Atomic(kiln_table*) shared;
  KILN_REQUIRE(table);
  *table = atomic_load_explicit(&shared, memory_order_acquire);
  if (*table != NULL) return KILN_OK;

  const kiln_table_config config = {.size = sizeof config,
                                    .max_isa = getenv("KILN_MAX_ISA"),
                                    .disable = getenv("KILN_DISABLE"),
                                    .profile = getenv("KILN_PROFILE"),
                                    .pins = getenv("KILN_PIN")};
  kiln_table* made;
  KILN_TRY(kiln_table_create_from(&config, &made));
  kiln_table* earlier = NULL;
  if (!atomic_compare_exchange_strong(&shared, &earlier, made)) kiln_table_destroy(made);
  *table = atomic_load(&shared);
  return KILN_OK;
}
