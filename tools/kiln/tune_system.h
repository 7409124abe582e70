// What replacing a profile safely asks of the operating system. Each system has one file.
#ifndef KILN_CLI_TUNE_SYSTEM_H
#define KILN_CLI_TUNE_SYSTEM_H

#include <stdbool.h>

// The file behind any symbolic links, for free(). NULL if there is none.
char* kiln_tune_resolve(const char* path);

// While they are held, neither Ctrl-C nor any signal ends the program.
void kiln_tune_hold_interrupts(bool held);

// These return 0, or else -1 and set errno.
int kiln_tune_set_permissions(int descriptor, unsigned mode);
int kiln_tune_flush_to_disk(int descriptor);
int kiln_tune_move_over(const char* from, const char* to);  // in one step

#endif  // KILN_CLI_TUNE_SYSTEM_H
