// What the fully connected layers of both types share.
#ifndef KILN_OPERATORS_LINEAR_H
#define KILN_OPERATORS_LINEAR_H

#include "support/views.h"

enum { LINEAR_MOST_PLANNED_ROWS = 1 << 20 };  // beyond it the plan stays the same

// The convolution would refuse the same, but under the names of its own fields.
kiln_status kiln_linear_check_matrix(kiln_view view, size_t rows, size_t length, size_t stride);

#endif  // KILN_OPERATORS_LINEAR_H
