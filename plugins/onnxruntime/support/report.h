// Says which nodes Kiln took and where the time went: as JSON lines in the file that the option
// `report` names, and in words under KILN_LOG. docs/onnxruntime.md has the format.
#ifndef KILN_ORT_SUPPORT_REPORT_H
#define KILN_ORT_SUPPORT_REPORT_H

#include <stdbool.h>
#include <stdio.h>

#include "support/pool.h"

typedef struct {
  FILE* file;  // NULL if no report was asked for
  bool log;
} report;

// `path` may be NULL. The pool closes the file.
report open_report(pool* owner, const char* path);

void report_left(const report* to, const char* node, const char* op_type, const char* reason);
void report_claimed(const report* to, const char* node, const char* op_type, size_t region);
void report_step(const report* to, size_t region, const char* node, const char* kind, size_t runs,
                 double seconds);

#endif  // KILN_ORT_SUPPORT_REPORT_H
