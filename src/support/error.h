// Sets the message that kiln_last_error() returns.
#ifndef KILN_SUPPORT_ERROR_H
#define KILN_SUPPORT_ERROR_H

#include <kiln/base.h>

void kiln_error_set(const char* format, ...) __attribute__((format(printf, 1, 2)));
void kiln_error_append(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Macros, so that static analysis sees the status.
#define KILN_FAIL(status, ...) (kiln_error_set(__VA_ARGS__), (status))
#define KILN_INVALID(...) KILN_FAIL(KILN_INVALID_ARGUMENT, __VA_ARGS__)

#define KILN_TRY(call)                  \
  do {                                  \
    const kiln_status tried = (call);   \
    if (tried != KILN_OK) return tried; \
  } while (0)

#define KILN_REQUIRE(pointer)                                                           \
  do {                                                                                  \
    if ((pointer) == NULL) return KILN_INVALID("%s is NULL; it is required", #pointer); \
  } while (0)

#endif  // KILN_SUPPORT_ERROR_H
