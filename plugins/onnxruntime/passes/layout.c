#include "passes/passes.h"

// Tensors enter and leave a region in NCHW. Converting both ends costs more than a single
// convolution gains in NHWC, unless a Transpose shows that the model is NHWC itself.
void choose_layout(graph* region) {
  node* only = NULL;
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_TRANSPOSE || (each->operation == OP_CONV && only != NULL)) return;
    if (each->operation == OP_CONV) only = each;
  }
  if (only != NULL && only->product == NULL) only->conv.is_planar = true;
}
