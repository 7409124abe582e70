#include "support/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool kiln_log_wanted(void) {
  const char* value = getenv("KILN_LOG");
  return value != NULL && value[0] != '\0' && strcmp(value, "0") != 0;
}

void kiln_log(const char* format, ...) {
  if (!kiln_log_wanted()) return;
  char message[1024];  // printed in one call, so that the lines of two threads do not mix
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "kiln: %s\n", message);
}

kiln_status kiln_empty_run(const char* work, const char* sizes) {
  kiln_log("an empty run of %s wrote nothing: %s is 0 in its arguments", work, sizes);
  return KILN_OK;
}
