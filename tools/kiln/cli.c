// The table of commands.
#include <kiln/cli.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

static const struct {
  const char* name;
  int (*run)(const kiln_cli* cli);
  const char* summary;
} commands[] = {
    {"info", kiln_cli_info, "Show the CPU, and each operator's kernel with the reason"},
    {"list", kiln_cli_list, "List the kernels of this build"},
    {"check", kiln_cli_check, "Check every kernel that can run here against its reference"},
#ifndef __wasm__  // WASI has no processes or signals
    {"tune", kiln_cli_tune, "Time the kernels on this CPU, and write a profile of those that win"},
#endif
};
static const size_t command_count = sizeof commands / sizeof *commands;

static void print_usage(const kiln_cli* cli, FILE* stream) {
  (void)fprintf(stream, "usage: %s COMMAND [options] | COMMAND --help | --version\n\n",
                cli->program);
  for (size_t i = 0; i < command_count; i++) {
    (void)fprintf(stream, "  %-14s%s\n", commands[i].name, commands[i].summary);
  }
  (void)fputs(
      "\nenvironment:\n"
      "  KILN_MAX_ISA  The highest base level to use\n"
      "  KILN_DISABLE  ISA features not to use, separated by commas\n"
      "  KILN_PROFILE  A file of tuned choices\n"
      "  KILN_PIN      Kernels to use whatever their rank, separated by commas\n",
      stream);
}

static int dispatch(kiln_cli* cli) {
  const char* name = cli->argv[0];
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    print_usage(cli, stdout);
    return KILN_CLI_OK;
  }
  if (strcmp(name, "--version") == 0) {
    printf("kiln %s\n", kiln_version());
    return KILN_CLI_OK;
  }
  for (size_t i = 0; i < command_count; i++) {
    cli->summary = commands[i].summary;
    if (strcmp(name, commands[i].name) == 0) return commands[i].run(cli);
  }
  kiln_cli_error(cli, KILN_CLI_USAGE, "unknown command '%s'", name);
  print_usage(cli, stderr);
  return KILN_CLI_USAGE;
}

int kiln_cli_main(int argc, char** argv, const kiln_module* module, const kiln_harness* harnesses) {
  const kiln_module* const modules[] = {module, NULL};
  const char* path = argc > 0 ? argv[0] : "kiln";
  while (strpbrk(path, "/\\") != NULL) path++;
  kiln_cli cli = {.program = path,
                  .argc = argc - 1,
                  .argv = argv + 1,
                  .table_config = {.size = sizeof(kiln_table_config),
                                   .max_isa = getenv("KILN_MAX_ISA"),
                                   .disable = getenv("KILN_DISABLE"),
                                   .profile = getenv("KILN_PROFILE"),
                                   .pins = getenv("KILN_PIN"),
                                   .modules = modules},
                  .harnesses = harnesses};
  if (argc < 2) {
    print_usage(&cli, stderr);
    return KILN_CLI_USAGE;
  }
  const int status = dispatch(&cli);
  if (fflush(stdout) == 0 && !ferror(stdout)) return status;
  return kiln_cli_error(&cli, KILN_CLI_FAILED, "cannot write to standard output");
}
