#ifndef _WIN32
#define _XOPEN_SOURCE 700  // for realpath

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tune_system.h"

char* kiln_tune_resolve(const char* path) { return realpath(path, NULL); }

void kiln_tune_hold_interrupts(bool held) {
  static sigset_t before;
  sigset_t all;
  sigfillset(&all);
  (void)signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is reported as a full disk is
  sigprocmask(SIG_SETMASK, held ? &all : &before, held ? &before : NULL);
}

int kiln_tune_set_permissions(int descriptor, unsigned mode) {
  return fchmod(descriptor, (mode_t)mode);
}
int kiln_tune_flush_to_disk(int descriptor) { return fsync(descriptor); }
int kiln_tune_move_over(const char* from, const char* to) { return rename(from, to); }
#endif
