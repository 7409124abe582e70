// The `kiln` command line as a function, so that outside kernels get it too. Link kiln::cli.
#ifndef KILN_CLI_H
#define KILN_CLI_H

#include <kiln/harness.h>

#ifdef __cplusplus
extern "C" {
#endif

// Runs the command that `argv` names, over Kiln's kernels and those of `module`, whose harnesses
// are `harnesses`; both may be NULL. Returns an exit status: 0, 1 for a failure, 2 for a wrong
// call.
int kiln_cli_main(int argc, char** argv, const kiln_module* module, const kiln_harness* harnesses);

#ifdef __cplusplus
}
#endif

#endif  // KILN_CLI_H
