#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[4096];

const char* kiln_last_error(void) { return message; }

void kiln_error_set(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
}

void kiln_error_append(const char* format, ...) {
  const size_t length = strlen(message);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message + length, sizeof message - length, format, arguments);
  va_end(arguments);
}
