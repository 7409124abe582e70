#include "passes/passes.h"

// Converting an element costs about as much as NCHW loses on this many products.
enum { PRODUCTS_PER_CONVERSION = 64 };

static int64_t channels_at(const node* conv, bool is_output) {
  const int64_t* sizes = conv->inputs[LAYER_WEIGHTS]->sizes;
  return is_output == conv->conv.transposed ? sizes[1] * (int64_t)conv->conv.groups : sizes[0];
}

// Tensors enter and leave a region in NCHW. Converting both ends costs more than a single
// convolution, or a few light ones, gain in NHWC.
static bool is_faster_planar(const graph* region) {
  const node *first = NULL, *last = NULL;
  int64_t products = 0;  // for each pixel
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_TRANSPOSE) return false;  // the model is likely NHWC itself
    if (each->operation != OP_CONV) continue;
    if (each->product != NULL) return false;  // bytes have no planar kernels
    if (first == NULL) first = each;
    last = each;
    products += element_count(each->inputs[LAYER_WEIGHTS]);
  }
  return first == last ||
         products < PRODUCTS_PER_CONVERSION * (channels_at(first, false) + channels_at(last, true));
}

void choose_layout(graph* region) {
  const bool is_planar = is_faster_planar(region);
  FOR_EACH_NODE(each, region) {
    if (each->operation == OP_CONV) each->conv.is_planar = is_planar;
  }
}
