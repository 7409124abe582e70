#include "support/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/failure.h"

enum { REPORT_VERSION = 1 };

static void close_file(void* file) { fclose(file); }

report open_report(pool* owner, const char* path) {
  const char* log = getenv("KILN_LOG");
  report opened = {.log = log != NULL && log[0] != '\0' && strcmp(log, "0") != 0};
  if (path != NULL) {
    void** file = pool_hold(owner, close_file);
    *file = opened.file = open_to_append(path);
    REQUIRE(*file != NULL, "option report: cannot write %s: %s", path, strerror(errno));
  }
  return opened;
}

static void write_text(FILE* file, const char* key, const char* text) {
  fprintf(file, ", \"%s\": \"", key);
  for (const unsigned char* c = (const unsigned char*)text; *c != '\0'; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\') {
      fprintf(file, "\\u%04x", *c);
    } else {
      fputc(*c, file);
    }
  }
  fputc('"', file);
}

static void begin_event(FILE* file, const char* event, const char* node) {
  fprintf(file, "{\"version\": %d", REPORT_VERSION);
  write_text(file, "event", event);
  write_text(file, "node", node);
}

// Each line goes out whole, so that sessions can share a file.
static void end_event(FILE* file) {
  fputs("}\n", file);
  fflush(file);
}

void report_left(const report* to, const char* node, const char* op_type, const char* reason) {
  if (to->log) fprintf(stderr, "kiln: onnxruntime keeps %s '%s': %s\n", op_type, node, reason);
  if (to->file == NULL) return;
  begin_event(to->file, "left", node);
  write_text(to->file, "op", op_type);
  write_text(to->file, "reason", reason);
  end_event(to->file);
}

void report_claimed(const report* to, const char* node, const char* op_type, size_t region) {
  if (to->log) {
    fprintf(stderr, "kiln: onnxruntime hands %s '%s' to region %zu\n", op_type, node, region);
  }
  if (to->file == NULL) return;
  begin_event(to->file, "claimed", node);
  write_text(to->file, "op", op_type);
  fprintf(to->file, ", \"region\": %zu", region);
  end_event(to->file);
}

void report_step(const report* to, size_t region, const char* node, const char* kind, size_t runs,
                 double seconds) {
  if (to->file == NULL) return;
  begin_event(to->file, "step", node);
  write_text(to->file, "kind", kind);
  // With no decimal point, which the locale could turn into a comma.
  fprintf(to->file, ", \"region\": %zu, \"runs\": %zu, \"seconds\": %.0fe-9", region, runs,
          seconds * 1e9);
  end_event(to->file);
}
