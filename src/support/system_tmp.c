#define _DEFAULT_SOURCE
#include "support/system.h"
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int kiln_system_request_tiles(void) { return syscall(SYS_arch_prctl, 0x1023, 18) == 0 ? 0 : errno; }
