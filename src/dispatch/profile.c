#include "dispatch/profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/admission.h"
#include "dispatch/annex.h"
#include "dispatch/table.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/winograd.h"

typedef struct {
  kiln_table* table;
  bool has_version, in_section;
  bool applies;        // to this section; the others are checked only for their form
  bool found;          // a section that applies
  bool setting_aside;  // this line
  size_t applied, set_aside, layer_capacity;
} profile_reader;

static kiln_text text_of(const char* string) { return (kiln_text){string, strlen(string)}; }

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
  kiln_text cpu;
  kiln_text isa;
  if (!kiln_section_parse(line, &cpu, &isa) || !is_name(isa)) {
    return KILN_INVALID("expected '[CPU name / isa]', not '%.*s'", KILN_QUOTE(line));
  }
  const kiln_table_info* info = &reader->table->info;
  reader->in_section = true;
  reader->applies = kiln_text_same(cpu, text_of(info->cpu.name)) && kiln_text_is(isa, info->isa);
  reader->found |= reader->applies;
  return KILN_OK;
}

static kiln_status find_choice(const kiln_table* table, kiln_text operation, kiln_text kind,
                               kiln_choice** choice) {
  for (size_t i = 0; i < table->operation_count; i++) {
    const kiln_operation* found = table->operations[i]->operation;
    if (!kiln_text_is(operation, found->name)) continue;
    for (size_t j = 0; j < found->kind_count; j++) {
      *choice = &table->operations[i][j];
      if (kiln_text_is(kind, found->kinds[j].name)) return KILN_OK;
    }
    kiln_error_set("%s has no kind of shape '%.*s'; valid:", found->name, KILN_QUOTE(kind));
    for (size_t j = 0; j < found->kind_count; j++) kiln_error_append(" %s", found->kinds[j].name);
    return KILN_INVALID_ARGUMENT;
  }
  return KILN_INVALID("unknown operation '%.*s'; `kiln info` lists them", KILN_QUOTE(operation));
}

// A section is for a CPU and a base level, whatever their features. A line that wants a feature
// which is turned off, or which a virtual machine hides, is therefore no error: it is set aside.
static kiln_status find_kernel(profile_reader* reader, kiln_text name, const kiln_kernel** kernel) {
  const kiln_status status =
      kiln_table_find_allowed(reader->table, name.start, name.length, kernel);
  if (status != KILN_UNSUPPORTED || !kiln_admits_base(reader->table, *kernel)) return status;
  reader->setting_aside = true;
  return KILN_OK;
}

static kiln_status read_choice(profile_reader* reader, kiln_text key, kiln_text name) {
  const kiln_text operation = kiln_text_word(&key);
  const kiln_text kind = kiln_text_trim(key);
  if (!is_name(operation) || !is_name(kind) || !is_name(name)) {
    return KILN_INVALID("expected 'operation kind -> kernel' or 'conv2d ... -> plan'");
  }
  if (!reader->applies) return KILN_OK;
  kiln_choice* choice;
  const kiln_kernel* kernel;
  KILN_TRY(find_choice(reader->table, operation, kind, &choice));
  KILN_TRY(find_kernel(reader, name, &kernel));
  if (strcmp(kernel->operation, choice->operation->name) != 0) {
    return KILN_INVALID("%s is no kernel of %s", kernel->name, choice->operation->name);
  }
  if (reader->setting_aside) return KILN_OK;
  choice->kernel = kernel;
  choice->reason = "profile";
  return KILN_OK;
}

// Kiln's own kernels speak for the operation, since an outside module's may be older than the key.
static kiln_status check_layer_kernel(const kiln_table* table, kiln_type type,
                                      const kiln_kernel* kernel) {
  const char* prefix = kiln_type_name(type);
  kiln_text family = text_of(kernel->family);
  const bool has_type = kiln_text_is(kiln_text_until(&family, "_"), prefix);
  for (size_t i = 0; has_type && i < table->kernel_count; i++) {
    const kiln_kernel* sibling = table->kernels[i];
    if (strcmp(sibling->operation, kernel->operation) != 0) continue;
    if (kiln_kernel_leads_layers(sibling)) return KILN_OK;
  }
  return KILN_INVALID("%s is no kernel of a convolution in %s: name one that KILN_LOG lists first",
                      kernel->name, prefix);
}

static kiln_status read_setting(profile_reader* reader, kiln_type type, kiln_text word,
                                kiln_layer_tuning* tuning) {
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
  if (!reader->applies) return KILN_OK;
  KILN_TRY(find_kernel(reader, value, &tuning->kernel));
  return check_layer_kernel(reader->table, type, tuning->kernel);
}

static kiln_status check_tile(const kiln_layer* layer, bool winograd, size_t tile) {
  if (!winograd) return tile == 0 ? KILN_OK : KILN_INVALID("a direct plan takes no tile");
  // Which tiles suit a transposed layer depends on its phases, so the planner alone judges that.
  if (layer->transposed)
    return tile >= 2 ? KILN_OK : KILN_INVALID("tile is %zu; it must be at least 2", tile);
  const char* obstacle = kiln_winograd_obstacle(layer->window, layer->groups);
  if (obstacle != NULL) return KILN_INVALID("winograd needs %s", obstacle);
  const size_t most = kiln_winograd_largest_tile(layer->window, layer->groups);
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
  while (plan.length > 0)
    KILN_TRY(read_setting(reader, layer.type, kiln_text_word(&plan), &tuning));
  KILN_TRY(check_tile(&layer, winograd, tuning.winograd_tile));
  if (!reader->applies || reader->setting_aside) return KILN_OK;

  kiln_table* table = reader->table;
  if (table->layer_count >= reader->layer_capacity) {
    reader->layer_capacity = 2 * table->layer_count + 16;
    kiln_tuned_layer* layers =
        kiln_allocate(reader->layer_capacity * sizeof *layers, "the profile");
    if (layers == NULL) return KILN_OUT_OF_MEMORY;
    if (table->layers != NULL) memcpy(layers, table->layers, table->layer_count * sizeof *layers);
    free(table->layers);
    table->layers = layers;
  }
  kiln_layer_key(&layer, table->layers[table->layer_count].name);
  table->layers[table->layer_count++].tuning = tuning;
  return KILN_OK;
}

static kiln_status read_line(profile_reader* reader, kiln_text line) {
  if (memchr(line.start, '\0', line.length) != NULL) return KILN_INVALID("it holds a NUL byte");
  line = kiln_text_until(&line, "#");
  if (line.length == 0) return KILN_OK;
  kiln_text words = line;
  const kiln_text first = kiln_text_word(&words);
  // The version may come again, so that joining two profiles gives a profile.
  if (!reader->has_version || kiln_text_is(first, "kiln-profile"))
    return read_version(reader, line);
  if (line.start[0] == '[' || !reader->in_section) return read_section(reader, line);
  const kiln_text key = kiln_text_until(&line, "->");
  reader->setting_aside = false;
  KILN_TRY(
      (kiln_layer_starts(first) ? read_layer : read_choice)(reader, key, kiln_text_trim(line)));
  if (reader->applies) (*(reader->setting_aside ? &reader->set_aside : &reader->applied))++;
  return KILN_OK;
}

static void describe(const profile_reader* reader, const char* name) {
  kiln_table* table = reader->table;
  char* words = table->profile_words;
  if (reader->found) {
    char aside[80] = "";
    if (reader->set_aside != 0) {
      (void)snprintf(aside, sizeof aside, ", and %zu set aside for features that are not in use",
                     reader->set_aside);
    }
    (void)snprintf(words, sizeof table->profile_words, "%.512s: %zu %s for [%.80s / %s]%s", name,
                   reader->applied, reader->applied == 1 ? "entry" : "entries",
                   table->info.cpu.name, table->info.isa, aside);
  } else {
    (void)snprintf(words, sizeof table->profile_words,
                   "%.512s has no section for this CPU, [%.80s / %s], so the defaults apply", name,
                   table->info.cpu.name, table->info.isa);
  }
  table->info.profile = words;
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
  for (size_t number = 1; rest.length > 0; number++) {
    const kiln_status status = read_line(&reader, kiln_text_line(&rest));
    if (status == KILN_OK) continue;
    char cause[2048];
    (void)snprintf(cause, sizeof cause, "%s", kiln_last_error());
    return KILN_FAIL(status, "profile %s, line %zu: %s", name, number, cause);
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
