// Commands that walk the kernels which --family, --isa and --name leave.
#ifndef KILN_CLI_FILTER_H
#define KILN_CLI_FILTER_H

#include "command.h"

typedef struct {
  const kiln_table* table;
  const char *family, *isa, *name;  // NULL admits any
  const char* json;                 // set by --json
} kiln_cli_filter;

// Parses the options, makes the table, refuses a filter that admits nothing, and calls `run`.
int kiln_cli_run_filtered(const kiln_cli* cli,
                          int (*run)(const kiln_cli* cli, const kiln_cli_filter* filter));

// The first admitted kernel from *index on, which moves past it. NULL at the end.
const kiln_kernel* kiln_cli_next_kernel(const kiln_cli_filter* filter, size_t* index);

// The base levels, and then the table's features. NULL past the end.
const char* kiln_cli_isa_at(const kiln_table* table, size_t index);

#endif  // KILN_CLI_FILTER_H
