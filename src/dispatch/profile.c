#include "dispatch/profile.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/admission.h"
#include "dispatch/annex.h"
#include "dispatch/table.h"
#include "support/costs.h"
#include "support/error.h"
#include "support/log.h"
#include "support/memory.h"
#include "support/winograd.h"

typedef struct {
  kiln_table* table;
  bool has_version, in_section;
  bool applies;  // to this section; the others are checked only for their form
  bool found;    // a section that applies
  size_t line, entries, layer_capacity, set_aside_capacity;
} profile_reader;

// An array of `count` items with room for one more, in place of `items`; NULL if memory runs out.
static void* with_room(void* items, size_t count, size_t* capacity, size_t item_bytes) {
  if (count < *capacity) return items;
  void* grown = kiln_allocate((2 * count + 16) * item_bytes, "the profile");
  if (grown == NULL) return NULL;
  *capacity = 2 * count + 16;
  if (items != NULL) memcpy(grown, items, count * item_bytes);
  kiln_free(items);
  return grown;
}

// A line that names what this table lacks is no error: it may come from another release, or be
// meant for a module or a feature that is absent today. The rest of the profile still applies.
__attribute__((format(printf, 2, 3))) static kiln_status set_aside(profile_reader* reader,
                                                                   const char* reason, ...) {
  if (!reader->applies) return KILN_OK;
  kiln_table* table = reader->table;
  kiln_kept_line* lines = with_room(table->set_aside, table->set_aside_count,
                                    &reader->set_aside_capacity, sizeof *lines);
  if (lines == NULL) return KILN_OUT_OF_MEMORY;
  table->set_aside = lines;
  kiln_kept_line* kept = &lines[table->set_aside_count++];
  kept->line.line = reader->line;
  va_list arguments;
  va_start(arguments, reason);
  (void)vsnprintf(kept->reason, sizeof kept->reason, reason, arguments);
  va_end(arguments);
  return KILN_OK;
}

static bool is_name(kiln_text word) {
  for (size_t i = 0; i < word.length; i++) {
    const char c = word.start[i];
    const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (!letter && c != '_' && (c < '0' || c > '9')) return false;
  }
  return word.length > 0;
}

static kiln_status read_version(profile_reader* reader, kiln_text line) {
  size_t version;
  if (!kiln_text_is(kiln_text_word(&line), "kiln-profile") ||
      !kiln_text_number(kiln_text_trim(line), &version)) {
    return KILN_INVALID("this is no profile: one starts with 'kiln-profile %d'",
                        KILN_PROFILE_VERSION);
  }
  if (version != KILN_PROFILE_VERSION) {
    return KILN_FAIL(KILN_UNSUPPORTED, "the profile has version %zu; this Kiln reads version %d",
                     version, KILN_PROFILE_VERSION);
  }
  reader->has_version = true;
  return KILN_OK;
}

static kiln_status read_section(profile_reader* reader, kiln_text line) {
  kiln_section section;
  if (!kiln_section_parse(line, &section) || !is_name(section.isa)) {
    return KILN_INVALID("expected '[CPU name / isa]', not '%.*s'", KILN_QUOTE(line));
  }
  reader->in_section = true;
  reader->applies = kiln_section_applies(&section, &reader->table->info);
  reader->found |= reader->applies;
  return KILN_OK;
}

// The first of its choices, or NULL.
static kiln_choice* find_operation(const kiln_table* table, kiln_text name) {
  for (size_t i = 0; i < table->operation_count; i++) {
    if (kiln_text_is(name, table->operations[i]->operation->name)) return table->operations[i];
  }
  return NULL;
}

// Gives NULL if the line is set aside. A section is for a CPU and a base level, whatever their
// features, so only a kernel above that level is a mistake.
static kiln_status find_kernel(profile_reader* reader, kiln_text name, const kiln_kernel** kernel) {
  const kiln_table* table = reader->table;
  const kiln_kernel* found = *kernel = kiln_table_find_kernel(table, name);
  if (found == NULL) return set_aside(reader, "unknown kernel '%.*s'", KILN_QUOTE(name));
  if (kiln_admits(table, found) || !kiln_admits_base(table, found)) {
    return kiln_table_check_allowed(table, found);
  }
  *kernel = NULL;  // set aside
  return set_aside(reader, "%s needs %s, which is not in use", found->name, found->isa);
}

static kiln_status read_choice(profile_reader* reader, kiln_text key, kiln_text name) {
  const kiln_text operation = kiln_text_word(&key);
  const kiln_text kind = kiln_text_trim(key);
  kiln_choice* choices = find_operation(reader->table, operation);
  // An unknown operation may have a key and a value of any form, as layers do.
  if (choices == NULL && is_name(operation) && name.length > 0) {
    return set_aside(reader, "unknown operation '%.*s'", KILN_QUOTE(operation));
  }
  if (choices == NULL || !is_name(kind) || !is_name(name)) {
    return KILN_INVALID("expected 'operation kind -> kernel' or 'conv2d ... -> plan'");
  }
  if (!reader->applies) return KILN_OK;
  const kiln_operation* known = choices->operation;
  size_t index = 0;
  while (index < known->kind_count && !kiln_text_is(kind, known->kinds[index].name)) index++;
  if (index == known->kind_count) {
    return set_aside(reader, "%s has no kind of shape '%.*s'", known->name, KILN_QUOTE(kind));
  }
  const kiln_kernel* kernel;
  KILN_TRY(find_kernel(reader, name, &kernel));
  if (kernel == NULL) return KILN_OK;
  if (strcmp(kernel->operation, known->name) != 0) {
    return KILN_INVALID("%s is no kernel of %s", kernel->name, known->name);
  }
  choices[index].kernel = kernel;
  choices[index].reason = "profile";
  return KILN_OK;
}

// Kiln's own kernels speak for the operation, since an outside module's may be older than the key.
static kiln_status check_layer_kernel(const kiln_table* table, kiln_type type,
                                      const kiln_kernel* kernel) {
  const char* prefix = kiln_type_name(type);
  kiln_text family = kiln_text_of(kernel->family);
  const bool has_type = kiln_text_is(kiln_text_until(&family, "_"), prefix);
  for (size_t i = 0; has_type && i < table->kernel_count; i++) {
    const kiln_kernel* sibling = table->kernels[i];
    if (strcmp(sibling->operation, kernel->operation) != 0) continue;
    if (kiln_kernel_leads_layers(sibling)) return KILN_OK;
  }
  return KILN_INVALID("%s is no kernel of a convolution in %s: name one that KILN_LOG lists first",
                      kernel->name, prefix);
}

static kiln_status read_setting(kiln_text word, kiln_layer_tuning* tuning, kiln_text* kernel) {
  kiln_text value = word;
  const kiln_text name = kiln_text_until(&value, "=");
  if (kiln_text_is(name, "tile") && kiln_text_number(value, &tuning->winograd_tile)) return KILN_OK;
  if (kiln_text_is(name, "block") && kiln_text_number(value, &tuning->block)) {
    if (tuning->block <= KILN_LAYER_MAX_BLOCK) return KILN_OK;
    return KILN_INVALID("block is %zu; it must be at most %d", tuning->block, KILN_LAYER_MAX_BLOCK);
  }
  if (!kiln_text_is(name, "kernel") || !is_name(value)) {
    return KILN_INVALID("expected tile=N, block=N or kernel=NAME, not '%.*s'", KILN_QUOTE(word));
  }
  *kernel = value;
  return KILN_OK;
}

static kiln_status check_tile(const kiln_layer* layer, bool winograd, size_t tile) {
  if (!winograd) return tile == 0 ? KILN_OK : KILN_INVALID("a direct plan takes no tile");
  // Which tiles suit a transposed layer depends on its phases, so the planner alone judges that.
  if (layer->transposed)
    return tile >= 2 ? KILN_OK : KILN_INVALID("tile is %zu; it must be at least 2", tile);
  const char* obstacle =
      kiln_winograd_obstacle(layer->window, layer->groups, layer->input_channels);
  if (obstacle != NULL) return KILN_INVALID("winograd needs %s", obstacle);
  const size_t most = kiln_winograd_largest_tile(layer->window);
  if (tile >= 2 && tile <= most) return KILN_OK;
  return KILN_INVALID("tile is %zu; for this kernel it must be from 2 to %zu", tile, most);
}

static kiln_status read_layer(profile_reader* reader, kiln_text key, kiln_text plan) {
  kiln_layer layer;
  const char* problem = kiln_layer_parse(key, &layer);
  if (problem != NULL) return KILN_INVALID("%s", problem);
  const kiln_text algorithm = kiln_text_word(&plan);
  const bool winograd = kiln_text_is(algorithm, "winograd");
  if (!winograd && !kiln_text_is(algorithm, "direct")) {
    return KILN_INVALID("expected '-> direct' or '-> winograd', not '%.*s'", KILN_QUOTE(algorithm));
  }
  kiln_layer_tuning tuning = {0};
  kiln_text kernel = {0};
  while (plan.length > 0) KILN_TRY(read_setting(kiln_text_word(&plan), &tuning, &kernel));
  KILN_TRY(check_tile(&layer, winograd, tuning.winograd_tile));
  if (!reader->applies) return KILN_OK;
  kiln_table* table = reader->table;
  if (kernel.length > 0) {
    KILN_TRY(find_kernel(reader, kernel, &tuning.kernel));
    if (tuning.kernel == NULL) return KILN_OK;
    KILN_TRY(check_layer_kernel(table, layer.type, tuning.kernel));
  }

  kiln_tuned_layer* layers =
      with_room(table->layers, table->layer_count, &reader->layer_capacity, sizeof *layers);
  if (layers == NULL) return KILN_OUT_OF_MEMORY;
  table->layers = layers;
  kiln_layer_key(&layer, table->layers[table->layer_count].name);
  table->layers[table->layer_count++].tuning = tuning;
  return KILN_OK;
}

static kiln_status read_cost(profile_reader* reader, kiln_text key, kiln_text value) {
  kiln_text_word(&key);
  const kiln_text name = kiln_text_trim(key);
  size_t units;
  if (!is_name(name) || !kiln_text_number(value, &units) || units == 0) {
    return KILN_INVALID("expected 'cost NAME -> N', where N counts thousandths of a cycle from 1");
  }
  for (size_t i = 0; i < KILN_COST_COUNT && reader->applies; i++) {
    const kiln_named_cost cost = kiln_cost_at(&reader->table->costs, i);
    if (!kiln_text_is(name, cost.name)) continue;
    *cost.cycles = (double)units / KILN_COST_UNITS;
    return KILN_OK;
  }
  return set_aside(reader, "unknown cost '%.*s'", KILN_QUOTE(name));
}

static kiln_status read_line(profile_reader* reader, kiln_text whole) {
  if (memchr(whole.start, '\0', whole.length) != NULL) return KILN_INVALID("it holds a NUL byte");
  kiln_text comment = whole;
  kiln_text line = kiln_text_until(&comment, "#");
  if (line.length == 0) return KILN_OK;
  kiln_text words = line;
  const kiln_text first = kiln_text_word(&words);
  // The version may come again, so that joining two profiles gives a profile.
  if (!reader->has_version || kiln_text_is(first, "kiln-profile"))
    return read_version(reader, line);
  if (line.start[0] == '[' || !reader->in_section) return read_section(reader, whole);
  const kiln_text key = kiln_text_until(&line, "->");
  reader->entries += reader->applies;
  if (kiln_text_is(first, "cost")) return read_cost(reader, key, kiln_text_trim(line));
  return (kiln_layer_starts(first) ? read_layer : read_choice)(reader, key, kiln_text_trim(line));
}

static void describe(const profile_reader* reader, const char* name) {
  kiln_table* table = reader->table;
  const kiln_table_info* info = &table->info;
  char* words = table->profile_words;
  if (reader->found) {
    const size_t applied = reader->entries - table->set_aside_count;
    char aside[48] = "";
    if (table->set_aside_count != 0) {
      (void)snprintf(aside, sizeof aside, ", and %zu set aside", table->set_aside_count);
    }
    (void)snprintf(words, sizeof table->profile_words, "%.512s: %zu %s for [%.80s / %s]%s", name,
                   applied, applied == 1 ? "entry" : "entries", info->cpu.name, info->isa, aside);
  } else {
    (void)snprintf(words, sizeof table->profile_words,
                   "%.512s has no section for this CPU, [%.80s / %s] with cpu-id %.48s, so the "
                   "defaults apply",
                   name, info->cpu.name, info->isa, info->cpu_id ? info->cpu_id : "unknown");
  }
  table->info.profile = words;
  if (!reader->found) kiln_log("profile %s", words);
  for (size_t i = 0; i < table->set_aside_count; i++) {
    kiln_kept_line* kept = &table->set_aside[i];
    kept->line.reason = kept->reason;  // only now that the array has stopped moving
    kiln_log("profile %s, line %zu is set aside: %s", name, kept->line.line, kept->reason);
  }
}

kiln_status kiln_table_apply_profile(kiln_table* table, const char* name, const char* text,
                                     size_t size) {
  if (size > KILN_PROFILE_MAX_BYTES) {
    return KILN_INVALID("profile %s is larger than the limit of %d bytes", name,
                        KILN_PROFILE_MAX_BYTES);
  }
  kiln_text rest = {size != 0 ? text : "", size};
  const char* problem = kiln_text_open(&rest);
  if (problem != NULL) return KILN_INVALID("profile %s, line 1: %s", name, problem);
  profile_reader reader = {table};
  for (reader.line = 1; rest.length > 0; reader.line++) {
    const kiln_status status = read_line(&reader, kiln_text_line(&rest));
    if (status == KILN_OK) continue;
    char cause[2048];
    (void)snprintf(cause, sizeof cause, "%s", kiln_last_error());
    return KILN_FAIL(status, "profile %s, line %zu: %s", name, reader.line, cause);
  }
  if (!reader.has_version) {
    return KILN_INVALID("profile %s is empty; one starts with 'kiln-profile %d'", name,
                        KILN_PROFILE_VERSION);
  }
  describe(&reader, name);
  return KILN_OK;
}

kiln_status kiln_table_load_profile(kiln_table* table, const char* path) {
  char* text;
  size_t size;
  const int error = kiln_text_read(path, KILN_PROFILE_MAX_BYTES, &text, &size);
  const kiln_status status =
      error == 0
          ? kiln_table_apply_profile(table, path, text, size)
          : KILN_FAIL(error == ENOMEM ? KILN_OUT_OF_MEMORY : KILN_IO_ERROR,
                      "cannot read the profile (KILN_PROFILE) %s: %s", path, strerror(error));
  free(text);
  return status;
}

void kiln_table_yield_layers_to_pins(kiln_table* table) {
  for (size_t i = 0; i < table->layer_count; i++) {
    const kiln_kernel** kernel = &table->layers[i].tuning.kernel;
    if (*kernel && strcmp(kiln_table_choices_of(table, (*kernel)->operation)->reason, "pin") == 0) {
      *kernel = NULL;
    }
  }
}
