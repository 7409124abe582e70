// Merges decisions into a profile, beside the old file, and then renames the result over it.
#define _XOPEN_SOURCE 700  // for realpath and mkstemp

#include "tune_profile.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dispatch/profile_text.h"

static kiln_text without_comment(kiln_text line) { return kiln_text_until(&line, "#"); }

static bool is_decided(const kiln_tuner* tuner, kiln_text line) {
  kiln_text entry = without_comment(line);
  kiln_text key = kiln_text_until(&entry, "->");
  kiln_layer layer;
  char usual[KILN_LAYER_NAME_BYTES];
  if (kiln_layer_parse(key, &layer) == NULL) {  // f32_conv2d is also spelled conv2d
    kiln_layer_key(&layer, usual);
    key = (kiln_text){usual, strlen(usual)};
  }
  for (size_t i = 0; i < tuner->decision_count; i++) {
    const char* decided = tuner->decisions[i].key;
    if (kiln_text_same(key, (kiln_text){decided, strlen(decided)})) return true;
  }
  return false;
}

static void write_decisions(const kiln_tuner* tuner, FILE* file) {
  for (size_t i = 0; i < tuner->decision_count; i++) {
    const kiln_decision* decision = &tuner->decisions[i];
    if (decision->value[0]) (void)fprintf(file, "%s -> %s\n", decision->key, decision->value);
  }
}

// The decisions go to the top of this CPU's section, in place of any older lines about the same.
static void merge(const kiln_tuner* tuner, kiln_text old, FILE* file) {
  const kiln_table_info* info = kiln_table_describe(tuner->shipped);
  const kiln_text own_cpu = {info->cpu.name, strlen(info->cpu.name)};
  (void)kiln_text_open(&old);
  if (old.length == 0) (void)fprintf(file, "kiln-profile %d\n", KILN_PROFILE_VERSION);
  bool written = false;
  for (bool inside = false; old.length > 0;) {
    const kiln_text line = kiln_text_line(&old);
    kiln_text cpu;
    kiln_text isa;
    if (kiln_section_parse(without_comment(line), &cpu, &isa)) {
      inside = kiln_text_same(cpu, own_cpu) && kiln_text_is(isa, info->isa);
    }
    if (inside && is_decided(tuner, line)) continue;
    (void)fprintf(file, "%.*s\n", (int)line.length, line.start);
    if (inside && !written) write_decisions(tuner, file);
    written |= inside;
  }
  if (written) return;
  (void)fprintf(file, "\n[%s / %s]\n", info->cpu.name, info->isa);
  write_decisions(tuner, file);
}

// Fills and closes the file. Returns 0 or an errno.
static int write_merged(const kiln_tuner* tuner, kiln_text old, int descriptor, bool durable) {
  FILE* file = fdopen(descriptor, "w");
  if (file == NULL) return close(descriptor), ENOMEM;
  merge(tuner, old, file);
  const bool whole = fflush(file) == 0 && !ferror(file) && (!durable || fsync(descriptor) == 0);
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
static kiln_table* stage(kiln_tuner* tuner, kiln_text old, char* staged, mode_t mode,
                         const char* target) {
  const int descriptor = mkstemp(staged);
  if (descriptor < 0) return cannot_write(tuner, strerror(errno));
  (void)fchmod(descriptor, mode);
  const int error = write_merged(tuner, old, descriptor, target != NULL);
  kiln_table* table = error == 0 ? load(tuner, staged) : cannot_write(tuner, strerror(error));
  if (table != NULL && target != NULL) {
    if (rename(staged, target) == 0) return table;
    const int cause = errno;
    kiln_table_destroy(table);
    table = cannot_write(tuner, strerror(cause));
  }
  unlink(staged);
  return table;
}

// No signal can end the program while the staged file exists.
static kiln_table* stage_undisturbed(kiln_tuner* tuner, kiln_text old, mode_t mode, bool commit) {
  char* resolved = realpath(tuner->path, NULL);  // so that a symbolic link stays one
  const char* target = resolved != NULL ? resolved : tuner->path;
  const size_t size = strlen(target) + sizeof ".XXXXXX";
  char* staged = kiln_tune_allocate(size, 1);
  (void)snprintf(staged, size, "%s.XXXXXX", target);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  (void)signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is reported as a full disk is
  sigprocmask(SIG_BLOCK, &all, &before);
  kiln_table* table = stage(tuner, old, staged, mode, commit ? target : NULL);
  sigprocmask(SIG_SETMASK, &before, NULL);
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
    return stage_undisturbed(tuner, (kiln_text){"", 0}, 0666 & ~mask, commit);
  }
  if (!S_ISREG(status.st_mode)) return cannot_write(tuner, "it is not a regular file");
  if (access(tuner->path, W_OK) != 0) return cannot_write(tuner, strerror(errno));
  if (status.st_size != 0) {
    kiln_table* old = load(tuner, tuner->path);
    if (old == NULL) return cannot_write(tuner, "mend or remove it first");
    kiln_table_destroy(old);
  }
  char* text;
  size_t size;
  const int error = kiln_text_read(tuner->path, KILN_PROFILE_MAX_BYTES, &text, &size);
  kiln_table* table =
      error != 0 ? cannot_write(tuner, strerror(error))
                 : stage_undisturbed(tuner, (kiln_text){text, size}, status.st_mode & 0777, commit);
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
