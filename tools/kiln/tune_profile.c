// Merges decisions into a profile, beside the old file, and then renames the result over it.
#define _XOPEN_SOURCE 700  // for mkstemp

#include "tune_profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/profile_text.h"
#include "tune_system.h"

typedef struct {
  kiln_text text;
  kiln_table* table;  // made from it; NULL if it is empty
} old_profile;

static bool is_decided(const kiln_tuner* tuner, kiln_text line) {
  kiln_text entry = kiln_text_until(&line, "#");
  kiln_text key = kiln_text_until(&entry, "->");
  kiln_layer layer;
  char usual[KILN_LAYER_NAME_BYTES];
  if (kiln_layer_parse(key, &layer) == NULL) {  // f32_conv2d is also spelled conv2d
    kiln_layer_key(&layer, usual);
    key = kiln_text_of(usual);
  }
  for (size_t i = 0; i < tuner->decision_count; i++) {
    if (kiln_text_same(key, kiln_text_of(tuner->decisions[i].key))) return true;
  }
  return false;
}

static void write_decisions(const kiln_tuner* tuner, FILE* file) {
  for (size_t i = 0; i < tuner->decision_count; i++) {
    const kiln_decision* decision = &tuner->decisions[i];
    if (decision->value[0]) (void)fprintf(file, "%s -> %s\n", decision->key, decision->value);
  }
}

// The decisions go to the top of this very CPU's section. They replace older lines about the same
// in every section that applies here, except lines that are set aside, which another program may
// use.
static void merge(const kiln_tuner* tuner, old_profile old, FILE* file) {
  const kiln_table_info* info = kiln_table_describe(tuner->shipped);
  (void)kiln_text_open(&old.text);
  if (old.text.length == 0) (void)fprintf(file, "kiln-profile %d\n", KILN_PROFILE_VERSION);
  bool applies = false;
  bool written = false;
  for (size_t number = 1, asides = 0; old.text.length > 0; number++) {
    const kiln_text line = kiln_text_line(&old.text);
    kiln_section section;
    const bool heading = kiln_section_parse(line, &section);
    if (heading) applies = kiln_section_applies(&section, info);
    const kiln_set_aside_line* aside = kiln_table_set_aside_at(old.table, asides);
    if (aside != NULL && aside->line == number) {
      asides++;
    } else if (applies && is_decided(tuner, line)) {
      continue;
    }
    (void)fprintf(file, "%.*s\n", (int)line.length, line.start);
    if (heading && applies && !written && (section.cpu_id.length > 0 || info->cpu_id == NULL)) {
      write_decisions(tuner, file);
      written = true;
    }
  }
  if (written) return;
  (void)fprintf(file, "\n[%s / %s]", info->cpu.name, info->isa);
  if (info->cpu_id != NULL) (void)fprintf(file, "  # " KILN_CPU_ID_MARK ": %s", info->cpu_id);
  (void)fputc('\n', file);
  write_decisions(tuner, file);
}

// Fills and closes the file. Returns 0 or an errno.
static int write_merged(const kiln_tuner* tuner, old_profile old, int descriptor, bool durable) {
  FILE* file = fdopen(descriptor, "w");
  if (file == NULL) return close(descriptor), ENOMEM;
  merge(tuner, old, file);
  const bool whole =
      fflush(file) == 0 && !ferror(file) && (!durable || kiln_tune_flush_to_disk(descriptor) == 0);
  const int error = whole ? 0 : errno;
  return fclose(file) != 0 && whole ? errno : error;
}

static kiln_table* load(kiln_tuner* tuner, const char* path) {
  kiln_cli cli = *tuner->cli;
  cli.table_config.profile = path;
  cli.table_config.pins = NULL;
  return kiln_cli_table(&cli);
}

static kiln_table* cannot_write(const kiln_tuner* tuner, const char* cause) {
  kiln_cli_error(tuner->cli, KILN_CLI_FAILED, "cannot write %s: %s", tuner->path, cause);
  return NULL;
}

// Loads the merged profile from `staged`, a template for mkstemp, which proves that it can be read.
// Then moves it to `target`, or removes it if that is NULL.
static kiln_table* stage(kiln_tuner* tuner, old_profile old, char* staged, mode_t mode,
                         const char* target) {
  const int descriptor = mkstemp(staged);
  if (descriptor < 0) return cannot_write(tuner, strerror(errno));
  (void)kiln_tune_set_permissions(descriptor, mode);
  const int error = write_merged(tuner, old, descriptor, target != NULL);
  kiln_table* table = error == 0 ? load(tuner, staged) : cannot_write(tuner, strerror(error));
  if (table != NULL && target != NULL) {
    if (kiln_tune_move_over(staged, target) == 0) return table;
    const int cause = errno;
    kiln_table_destroy(table);
    table = cannot_write(tuner, strerror(cause));
  }
  unlink(staged);
  return table;
}

// No signal can end the program while the staged file exists.
static kiln_table* stage_undisturbed(kiln_tuner* tuner, old_profile old, mode_t mode, bool commit) {
  char* resolved = kiln_tune_resolve(tuner->path);  // so that a symbolic link stays one
  const char* target = resolved != NULL ? resolved : tuner->path;
  const size_t size = strlen(target) + sizeof ".XXXXXX";
  char* staged = kiln_tune_allocate(size, 1);
  (void)snprintf(staged, size, "%s.XXXXXX", target);
  kiln_tune_hold_interrupts(true);
  kiln_table* table = stage(tuner, old, staged, mode, commit ? target : NULL);
  kiln_tune_hold_interrupts(false);
  free(staged);
  free(resolved);
  return table;
}

// Reads the old file each time, so that what another machine has added meanwhile is kept.
static kiln_table* rewrite(kiln_tuner* tuner, bool commit) {
  struct stat status;
  if (stat(tuner->path, &status) != 0) {
    if (errno != ENOENT) return cannot_write(tuner, strerror(errno));
    const mode_t mask = umask(0);
    umask(mask);
    return stage_undisturbed(tuner, (old_profile){{"", 0}}, 0666 & ~mask, commit);
  }
  if (!S_ISREG(status.st_mode)) return cannot_write(tuner, "it is not a regular file");
  if (access(tuner->path, W_OK) != 0) return cannot_write(tuner, strerror(errno));
  old_profile old = {0};
  if (status.st_size != 0) {
    old.table = load(tuner, tuner->path);
    if (old.table == NULL) return cannot_write(tuner, "mend or remove it first");
  }
  char* text;
  const int error = kiln_text_read(tuner->path, KILN_PROFILE_MAX_BYTES, &text, &old.text.length);
  old.text.start = text;
  kiln_table* table = error != 0 ? cannot_write(tuner, strerror(error))
                                 : stage_undisturbed(tuner, old, status.st_mode & 0777, commit);
  kiln_table_destroy(old.table);
  free(text);
  return table;
}

kiln_table* kiln_tune_preview(kiln_tuner* tuner) {
  kiln_table* table = tuner->failed ? NULL : rewrite(tuner, false);
  tuner->failed = table == NULL;
  return table;
}

bool kiln_tune_commit(kiln_tuner* tuner) {
  kiln_table* table = tuner->failed ? NULL : rewrite(tuner, true);
  tuner->failed = table == NULL;
  kiln_table_destroy(table);
  return !tuner->failed;
}
