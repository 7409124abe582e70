#include "command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_OPTIONS = 16, FIRST_OPTION = 256 };

int kiln_cli_error(const kiln_cli* cli, int status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fprintf(stderr, "%s: error: ", cli->program);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
  va_end(arguments);
  return status;
}

static int print_help(const kiln_cli* cli, const kiln_cli_option* options) {
  printf("usage: %s %s [options]\n\n%s.\n\n", cli->program, cli->argv[0], cli->summary);
  for (; options->name != NULL; options++) {
    const int width =
        printf("  --%s %s", options->name, options->argument ? options->argument : "");
    printf("%*s%s\n", width < 20 ? 20 - width : 1, "", options->help);
  }
  return KILN_CLI_OK;
}

int kiln_cli_parse(const kiln_cli* cli, const kiln_cli_option* options) {
  struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
  for (int i = 0; i < MAX_OPTIONS && options[i].name != NULL; i++) {
    const int argument = options[i].argument ? required_argument : no_argument;
    known[i + 1] = (struct option){options[i].name, argument, NULL, FIRST_OPTION + i};
  }
  optind = 1;
  opterr = 0;
  for (;;) {
    const char* word = cli->argv[optind];
    const int found = getopt_long(cli->argc, cli->argv, "+:h", known, NULL);
    if (found >= FIRST_OPTION) {
      const kiln_cli_option* option = &options[found - FIRST_OPTION];
      *option->value = option->argument ? optarg : "";
    } else if (found == 'h') {
      return print_help(cli, options);
    } else if (found == ':') {
      return kiln_cli_error(cli, KILN_CLI_USAGE, "%s needs a value", word);
    } else if (found == -1 && optind == cli->argc) {
      return KILN_CLI_CONTINUE;
    } else {
      return kiln_cli_error(cli, KILN_CLI_USAGE, "unexpected '%s'; see `%s %s --help`", word,
                            cli->program, cli->argv[0]);
    }
  }
}

kiln_table* kiln_cli_table(const kiln_cli* cli) {
  kiln_table* table;
  if (kiln_table_create_from(&cli->table_config, &table) != KILN_OK) {
    kiln_cli_error(cli, KILN_CLI_FAILED, "%s", kiln_last_error());
    return NULL;
  }
  (void)kiln_table_request_tiles(table);  // every command tells of AMX's kernels, or runs them
  return table;
}

void kiln_cli_json_field(const char* before, const char* key, const char* value) {
  printf("%s\"%s\": %s", before, key, value ? "\"" : "null");
  if (value == NULL) return;
  for (; *value != '\0'; value++) {
    const unsigned char byte = (unsigned char)*value;
    if (byte < ' ' || byte == '"' || byte == '\\') {
      printf("\\u%04x", byte);
    } else {
      putchar(byte);
    }
  }
  putchar('"');
}
