#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN

#include <errno.h>
#include <io.h>
#include <signal.h>
#include <string.h>
#include <windows.h>

#include "tune_system.h"

char* kiln_tune_resolve(const char* path) {
  const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file = CreateFileA(path, 0, sharing, NULL, OPEN_EXISTING, 0, NULL);
  if (file == INVALID_HANDLE_VALUE) return NULL;
  char resolved[4096];
  const DWORD length = GetFinalPathNameByHandleA(file, resolved, sizeof resolved, 0);
  CloseHandle(file);
  return length != 0 && length < sizeof resolved ? _strdup(resolved) : NULL;
}

static volatile sig_atomic_t was_interrupted;

static void note_interrupt(int number) {
  (void)signal(number, note_interrupt);
  was_interrupted = 1;
}

void kiln_tune_hold_interrupts(bool held) {
  static void (*before)(int);
  before = signal(SIGINT, held ? note_interrupt : before);
  if (held || !was_interrupted) return;
  was_interrupted = 0;
  (void)raise(SIGINT);
}

// A new file takes those of its folder.
int kiln_tune_set_permissions(int descriptor, unsigned mode) {
  return (void)descriptor, (void)mode, 0;
}

int kiln_tune_flush_to_disk(int descriptor) { return _commit(descriptor); }

// It fails if the file may not be changed, which includes that another program has it open.
int kiln_tune_move_over(const char* from, const char* to) {
  if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return 0;
  errno = EACCES;
  return -1;
}
#endif
