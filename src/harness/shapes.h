// The shapes on which a kernel is checked.
#ifndef KILN_HARNESS_SHAPES_H
#define KILN_HARNESS_SHAPES_H

#include <kiln/harness.h>

// Called with each shape in turn, and the number of times to run it: 2 gives each side of the
// buffers its turn at an unmapped page.
typedef void kiln_shape_visitor(void* context, const size_t* shape, int runs);

// The same shapes on every call, in three sets: each size in the manifest's ranges, the sizes that
// the kernel's own tile calls for, and the manifest's samples.
void kiln_visit_shapes(kiln_subject subject, kiln_shape_visitor* visit, void* context);

#endif  // KILN_HARNESS_SHAPES_H
