#include "support/failure.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

const OrtApi* ort;

typedef struct attempt_frame {
  jmp_buf exit;
  struct attempt_frame* outer;
} attempt_frame;

static _Thread_local struct {
  attempt_frame* innermost;
  const char *op_type, *node;
  OrtErrorCode code;
  char message[512];
} state;

bool attempt(void (*work)(void* context), void* context) {
  attempt_frame frame = {.outer = state.innermost};
  state.innermost = &frame;
  volatile bool finished = false;
  if (setjmp(frame.exit) == 0) {
    work(context);
    finished = true;
  }
  state.innermost = frame.outer;
  state.op_type = NULL;
  return finished;
}

const char* failure_message(void) { return state.message; }

OrtStatus* failure_status(void) {
  char text[sizeof state.message + 8];
  snprintf(text, sizeof text, "Kiln: %s", state.message);
  return ort->CreateStatus(state.code, text);
}

OrtStatus* attempt_for_ort(void (*work)(void* context), void* context) {
  return attempt(work, context) ? NULL : failure_status();
}

void blame_node(const char* op_type, const char* name) {
  state.op_type = op_type;
  state.node = name;
}

void fail(OrtErrorCode code, const char* format, ...) {
  int start = 0;
  if (state.op_type != NULL) {
    start = snprintf(state.message, sizeof state.message, "%.40s node '%.160s': ", state.op_type,
                     state.node);
  }
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(state.message + start, sizeof state.message - start, format, arguments);
  va_end(arguments);
  state.code = code;
  fail_again();
}

void fail_again(void) { longjmp(state.innermost->exit, 1); }

void check_ort(OrtStatus* status) {
  if (status == NULL) return;
  char text[sizeof state.message];
  snprintf(text, sizeof text, "%s", ort->GetErrorMessage(status));
  const OrtErrorCode code = ort->GetErrorCode(status);
  ort->ReleaseStatus(status);
  fail(code, "%s", text);
}

void check_kiln(kiln_status status) {
  if (status == KILN_OK) return;
  fail(status == KILN_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : ORT_FAIL, "%s", kiln_last_error());
}
