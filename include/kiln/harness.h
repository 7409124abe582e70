// Checks and times any kernel. Link kiln::harness; none of this is in libkiln.
//
// A family's harness.c has one function per signature, <module>_prepare_<signature>(kiln_case*).
// It builds the arguments for a shape, and works out the answer, in double precision or in
// integers, sharing no arithmetic with the template. This is test code: it aborts if memory runs
// out.
//
// The structs here are frozen, and so is a kernel's argument struct once it is released: callers
// allocate them. A kernel that needs another argument gets a new signature.
#ifndef KILN_HARNESS_H
#define KILN_HARNESS_H

#include <kiln/registry.h>
#include <kiln/types.h>

#ifdef __cplusplus
extern "C" {
#endif

// One call of one kernel, with its buffers.
typedef struct {
  const kiln_kernel* kernel;
  const size_t* keys;   // the operation's, in the manifest's order
  const size_t* shape;  // likewise
  bool timing;          // the harness may return once the arguments and the two counts are set
  double flops, bytes;  // the harness sets these: one call's arithmetic, of any type, and traffic
} kiln_case;

// ---- For harness.c. The case owns all this memory; buffers start or end at an unmapped page.

void* kiln_case_arguments(kiln_case* test, size_t bytes);  // zeroed; passed to the kernel
uint8_t* kiln_case_bytes(kiln_case* test, size_t count);   // random; also for tables of pointers

// `count` random elements. Floats of any width lie from -1 to 1. Integers take any value of their
// type, the lowest and the highest often.
void* kiln_case_input(kiln_case* test, kiln_type type, size_t count);
float* kiln_case_floats(kiln_case* test, size_t count);

// Random too, so that it can serve as an input in place. A case has from one to four outputs, and
// the kernel must leave alone every element of them that is not named as expected.
void* kiln_case_output_of(kiln_case* test, kiln_type type, size_t count);
float* kiln_case_output(kiln_case* test, size_t count);

// `element` points into any of the outputs. A float must be within `bound` of `value`, or be the
// same infinity, or NaN likewise. Any other type must equal `value`, whatever the bound.
void kiln_case_expect_at(kiln_case* test, const void* element, double value, double bound);

// The same for element `index` of the first output, which the helpers below also mean by "output".
void kiln_case_expect(kiln_case* test, size_t index, double value, double bound);

// A sum of products, with what its rounding error depends on. Start from zeros.
typedef struct {
  double value, magnitude;
} kiln_sum;

static inline void kiln_sum_add(kiln_sum* sum, double term) {
  sum->value += term;
  sum->magnitude += term < 0 ? -term : term;
}

// output[index] must be the clamped sum, within 1e-6 of its terms' total magnitude.
void kiln_case_expect_sum(kiln_case* test, size_t index, kiln_sum sum, kiln_clamp clamp);

// After kiln_case_output(): NULL (always when timing), the output itself, or a buffer of its size.
const float* kiln_case_residual(kiln_case* test);

// Random and below `count`; always 0 when timing, so let 0 mean dense strides and common options.
size_t kiln_case_pick(kiln_case* test, size_t count);

// None, one-sided or two-sided; ReLU when timing.
kiln_clamp kiln_case_clamp(kiln_case* test);
double kiln_clamped(double value, kiln_clamp clamp);

// Now and then plants NaN and infinities; never when timing.
void kiln_case_spoil(kiln_case* test, float* values, size_t count);

// ---- For drivers

typedef struct {
  const char* signature;
  void (*prepare)(kiln_case* test);
  void (*call)(const kiln_kernel* kernel, const void* args);
  size_t ranges[KILN_MAX_DIMENSIONS][2];  // checks take every size from lowest to highest
} kiln_harness;

// Generated for each module as <module>_harnesses, ending at a NULL signature.
extern const kiln_harness kiln_harnesses[];

// A kernel with what it takes to call it.
typedef struct {
  const kiln_kernel* kernel;
  const kiln_operation* operation;
  const kiln_harness* harness;
} kiln_subject;

// `outside` lists the harnesses of a module that joined the table; it may be NULL, as may `table`.
kiln_subject kiln_subject_of(const kiln_table* table, const kiln_kernel* kernel,
                             const kiln_harness* outside);

typedef struct {
  bool passed;
  size_t cases;
  double worst;       // the largest error, as a share of its bound
  char failure[256];  // the shape, the element and the values of the first failure
} kiln_verdict;

// Takes each dimension through its range and past the kernel's tile, then runs the operation's
// samples, against unmapped pages on either side. A kernel that touches one raises SIGSEGV. The CPU
// must support the kernel.
kiln_verdict kiln_check_kernel(kiln_subject subject);
kiln_verdict kiln_check_shape(kiln_subject subject, const size_t* shape);

// A case for timing, with buffers aligned to cache lines.
kiln_case* kiln_case_create(kiln_subject subject, const size_t* shape);
void kiln_case_run(const kiln_case* test);
void kiln_case_destroy(kiln_case* test);

#ifdef __cplusplus
}
#endif

#endif  // KILN_HARNESS_H
