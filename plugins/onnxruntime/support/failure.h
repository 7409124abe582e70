// Errors. A failure jumps out to the nearest attempt(), so the code between need not pass it on.
// That leaks nothing, since all memory and every handle belongs to a pool (support/pool.h).
#ifndef KILN_ORT_SUPPORT_FAILURE_H
#define KILN_ORT_SUPPORT_FAILURE_H

#include <kiln/base.h>
#include <onnxruntime_c_api.h>

// The oldest release that can load a plug-in is 1.23, and nothing newer is called.
enum { ORT_VERSION_USED = 23 };
extern const OrtApi* ort;

// Whether work(context) came to its end. If not, the next two say why.
bool attempt(void (*work)(void* context), void* context);
const char* failure_message(void);
OrtStatus* failure_status(void);

// attempt(), for a function that answers to ONNX Runtime.
OrtStatus* attempt_for_ort(void (*work)(void* context), void* context);

// Names the node in the message of a failure, until the attempt ends.
void blame_node(const char* op_type, const char* name);

_Noreturn void fail(OrtErrorCode code, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

// Passes on the failure that an inner attempt() stopped.
_Noreturn void fail_again(void);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(ORT_INVALID_ARGUMENT, __VA_ARGS__))

void check_ort(OrtStatus* status);
void check_kiln(kiln_status status);

#endif  // KILN_ORT_SUPPORT_FAILURE_H
