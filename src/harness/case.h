// The inside of a case.
#ifndef KILN_HARNESS_CASE_H
#define KILN_HARNESS_CASE_H

#include <kiln/harness.h>

#include "harness/guarded.h"
#include "harness/halves.h"

enum { KILN_CASE_BUFFERS = 24, KILN_CASE_OUTPUTS = 4 };

typedef struct {
  double value, bound;  // a negative bound: the element must keep `value`
} kiln_expectation;

typedef struct {
  kiln_type type;
  void* start;
  size_t count;
} kiln_elements;

typedef struct {
  kiln_elements elements;
  kiln_expectation* expected;  // one for each; NULL when timing
} kiln_case_result;

typedef struct kiln_case_state {
  kiln_case visible;  // first, so that a kiln_case* converts back
  kiln_subject subject;
  size_t shape[KILN_MAX_DIMENSIONS];
  uint64_t random;
  bool at_end;
  void* arguments;
  kiln_case_result outputs[KILN_CASE_OUTPUTS];
  size_t output_count, expected_count, buffer_count;
  kiln_guarded buffers[KILN_CASE_BUFFERS];
  kiln_elements loans[KILN_CASE_BUFFERS];  // the buffers that another case may borrow
  const struct kiln_case_state* lender;
} kiln_case_state;

// A double holds every value of every type exactly.
static inline double kiln_element_at(kiln_elements elements, size_t index) {
  switch (elements.type) {
    case KILN_I8:
      return ((const int8_t*)elements.start)[index];
    case KILN_U8:
      return ((const uint8_t*)elements.start)[index];
    case KILN_I16:
      return ((const int16_t*)elements.start)[index];
    case KILN_I32:
      return ((const int32_t*)elements.start)[index];
    case KILN_BF16:
    case KILN_F16:
      return kiln_half_value(elements.type, ((const uint16_t*)elements.start)[index]);
    case KILN_F32:
      break;
  }
  return ((const float*)elements.start)[index];
}

// False for a kernel that a shared library gained after this program was linked.
bool kiln_has_harness(const kiln_kernel* kernel, const kiln_harness* outside);

// A timing case that works in the memory of `lender` where it can, so that rival kernels meet the
// same pages and cache conflicts. `lender` may be NULL, and must otherwise outlive the case.
kiln_case* kiln_case_create_beside(kiln_subject subject, const size_t* shape,
                                   const kiln_case* lender);

// Drops the buffers of the previous call but keeps their mappings.
void kiln_case_prepare(kiln_case_state* state, const size_t* shape);
void kiln_case_release(kiln_case_state* state);

#endif  // KILN_HARNESS_CASE_H
