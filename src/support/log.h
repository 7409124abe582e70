// Lines on standard error, for those who set KILN_LOG.
#ifndef KILN_SUPPORT_LOG_H
#define KILN_SUPPORT_LOG_H

#include <kiln/base.h>

bool kiln_log_wanted(void);

// Prints "kiln: ", the message and a newline, if the log is wanted.
void kiln_log(const char* format, ...) __attribute__((format(printf, 1, 2)));

// What an operator returns when a size is 0. That is no error, but it is often a field that was
// never set, so the log names the `work` and the `sizes` that may be to blame.
kiln_status kiln_empty_run(const char* work, const char* sizes);

#endif  // KILN_SUPPORT_LOG_H
