#ifndef KILN_SUPPORT_LOG_H
#define KILN_SUPPORT_LOG_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// Whether KILN_LOG asks for one line on stderr, "kiln: <shape> -> <plan>", per created operator.
static inline bool kiln_log_wanted(void) {
  const char* value = getenv("KILN_LOG");
  return value != NULL && value[0] != '\0' && strcmp(value, "0") != 0;
}

#endif  // KILN_SUPPORT_LOG_H
