#include "dispatch/admission.h"

#include <string.h>
#include <strings.h>

#include "dispatch/annex.h"
#include "dispatch/isa.h"
#include "dispatch/table.h"
#include "dispatch/tiles.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/sizes.h"

static const char lacking[] = "this CPU lacks the ISA";
static const char above_ceiling[] = "above KILN_MAX_ISA";
static const char disabled[] = "turned off by KILN_DISABLE";
static const char need_disabled[] = "KILN_DISABLE turns off what it needs";

static kiln_joined_feature* joined(const kiln_table* table, const kiln_feature* feature) {
  for (size_t i = 0; i < table->feature_count; i++) {
    if (table->features[i].feature == feature) return &table->features[i];
  }
  return NULL;
}

// Adds the features of one module, unless the table has them.
static kiln_status join_features(kiln_table* table, const kiln_feature* const* own) {
  if (own == NULL || own[0] == NULL || joined(table, own[0]) != NULL) return KILN_OK;
  size_t count = table->feature_count;
  for (size_t i = 0; own[i] != NULL; i++) count++;
  kiln_joined_feature* features = kiln_allocate(count * sizeof *features, "the table");
  if (features == NULL) return KILN_OUT_OF_MEMORY;
  for (size_t i = 0; i < table->feature_count; i++) features[i] = table->features[i];
  kiln_free(table->features);
  table->features = features;
  for (size_t i = 0; own[i] != NULL; i++) {
    const kiln_feature_state state = {own[i]->name, own[i]->base,
                                      kiln_feature_present(own, own[i])};
    features[table->feature_count++] = (kiln_joined_feature){state, own[i], own};
  }
  return KILN_OK;
}

static kiln_status apply_ceiling(kiln_table* table, const char* max_isa) {
  const kiln_isa* ceiling = kiln_isa_find(max_isa);
  if (kiln_is_set(max_isa) && ceiling == NULL) {
    const bool is_feature = kiln_feature_find(NULL, max_isa) != NULL;
    kiln_error_set("max_isa (KILN_MAX_ISA) is '%.64s', which is %s; valid:", max_isa,
                   is_feature ? "a feature and no base level (KILN_DISABLE turns features off)"
                              : "no ISA of this architecture");
    for (const kiln_isa* isa = kiln_isas; isa->name != NULL; isa++) {
      kiln_error_append(" %s", isa->name);
    }
    return KILN_INVALID_ARGUMENT;
  }
  for (size_t i = 0; kiln_isas[i].name != NULL; i++) {
    const bool within = ceiling == NULL || kiln_isa_within(&kiln_isas[i], ceiling);
    if (within && kiln_isa_supported(kiln_isas[i].name)) table->allowed_isas |= 1u << i;
  }
  return KILN_OK;
}

static const char* base_obstacle(const kiln_table* table, const char* name) {
  const kiln_isa* isa = kiln_isa_find(name);
  if (isa != NULL && (table->allowed_isas >> (isa - kiln_isas) & 1)) return NULL;
  return kiln_isa_supported(name) ? above_ceiling : lacking;
}

// Two modules may each declare a feature of this name.
static kiln_status disable(kiln_table* table, const char* name, size_t length) {
  bool known = false;
  for (size_t i = 0; i < table->feature_count; i++) {
    kiln_feature_state* state = &table->features[i].state;
    if (strlen(state->name) != length || strncasecmp(state->name, name, length) != 0) continue;
    state->obstacle = disabled;
    known = true;
  }
  if (known) return KILN_OK;
  kiln_error_set(
      "disable (KILN_DISABLE) names '%.*s', which is no feature of this architecture; valid:%s",
      (int)kiln_min(length, 64), name, table->feature_count == 0 ? " none" : "");
  for (size_t i = 0; i < table->feature_count; i++) {
    kiln_error_append(" %s", table->features[i].state.name);
  }
  kiln_error_append(". KILN_MAX_ISA limits the base level");
  return KILN_INVALID_ARGUMENT;
}

// What a feature needs comes before it in the table, and so is settled already.
static const char* feature_obstacle(const kiln_table* table, const kiln_joined_feature* entry) {
  if (!entry->state.found) return lacking;
  if (entry->state.obstacle == disabled) return disabled;
  if (base_obstacle(table, entry->state.base) != NULL) return above_ceiling;
  for (const char* const* need = entry->feature->needs; *need != NULL; need++) {
    if (joined(table, kiln_feature_find(entry->own, *need))->state.obstacle) return need_disabled;
  }
  return NULL;
}

kiln_status kiln_table_admit(kiln_table* table, const char* max_isa, const char* disable_list) {
  KILN_TRY(apply_ceiling(table, max_isa));
  KILN_TRY(join_features(table, kiln_features));
  for (size_t i = 0; i < table->kernel_count; i++) {
    KILN_TRY(join_features(table, kiln_kernel_own_features(table->kernels[i])));
  }
  for (size_t length; (length = kiln_next_name(&disable_list)) != 0; disable_list += length) {
    KILN_TRY(disable(table, disable_list, length));
  }
  for (size_t i = 0; i < table->feature_count; i++) {
    table->features[i].state.obstacle = feature_obstacle(table, &table->features[i]);
  }
  return KILN_OK;
}

const char* kiln_kernel_obstacle(const kiln_table* table, const kiln_kernel* kernel) {
  const kiln_feature* feature = kiln_kernel_feature(kernel);
  if (feature == NULL) return base_obstacle(table, kernel->isa);
  const kiln_joined_feature* entry = joined(table, feature);
  return entry != NULL ? entry->state.obstacle : "its module has not joined the table";
}

bool kiln_admits_base(const kiln_table* table, const kiln_kernel* kernel) {
  return base_obstacle(table, kiln_kernel_base(kernel)) == NULL;
}

bool kiln_admits_tiles(const kiln_table* table) {
  const kiln_joined_feature* entry = joined(table, kiln_feature_find(NULL, KILN_TILES_FEATURE));
  return entry != NULL && entry->state.obstacle == NULL;
}
