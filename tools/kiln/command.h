// What the commands share. A command is one file and one row of the table in cli.c.
#ifndef KILN_CLI_COMMAND_H
#define KILN_CLI_COMMAND_H

#include <kiln/harness.h>
#include <kiln/table.h>

enum { KILN_CLI_CONTINUE = -1, KILN_CLI_OK, KILN_CLI_FAILED, KILN_CLI_USAGE };

typedef struct {
  const char* program;
  const char* summary;  // of the command
  int argc;
  char** argv;                     // starts at the command's name
  kiln_table_config table_config;  // the environment's, and the outside module
  const kiln_harness* harnesses;   // the outside module's
} kiln_cli;

typedef struct {
  const char* name;
  const char* argument;  // its name in the help; NULL for a flag
  const char* help;
  const char** value;  // receives the argument, or "" for a flag; untouched if the option is absent
} kiln_cli_option;

// Reads `options`, which end at a NULL name, and --help. Returns KILN_CLI_CONTINUE or an exit
// status.
int kiln_cli_parse(const kiln_cli* cli, const kiln_cli_option* options);

// Prints "<program>: error: <message>" and returns `status`.
int kiln_cli_error(const kiln_cli* cli, int status, const char* format, ...)
    __attribute__((format(printf, 3, 4)));

// The table of cli->table_config, for the caller to destroy. Prints the error if it returns NULL.
kiln_table* kiln_cli_table(const kiln_cli* cli);

// Prints `before`, then "key": "value" as JSON; a NULL value is null.
void kiln_cli_json_field(const char* before, const char* key, const char* value);

static inline const char* kiln_cli_json_bool(bool value) { return value ? "true" : "false"; }

int kiln_cli_info(const kiln_cli* cli);
int kiln_cli_list(const kiln_cli* cli);
int kiln_cli_check(const kiln_cli* cli);
int kiln_cli_tune(const kiln_cli* cli);

#endif  // KILN_CLI_COMMAND_H
