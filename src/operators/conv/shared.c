#include "operators/conv/shared.h"

#include "support/checks.h"
#include "support/memory.h"

kiln_status kiln_conv_check_weights(const conv_layer* shape, const void* weights,
                                    const void* weights_of, bool will_pack) {
  if (weights != NULL && weights_of != NULL) {
    return KILN_INVALID("weights and weights_of are both set; one must be NULL");
  }
  const size_t count = kiln_times3(shape->output_channels, shape->group_inputs, shape->taps);
  const kiln_buffer buffer = {"weights", weights, kiln_times(count, shape->element->bytes)};
  const bool needed = will_pack && weights_of == NULL;
  return needed || buffer.bytes > PTRDIFF_MAX ? kiln_check_buffer(buffer) : KILN_OK;
}

conv_shared* kiln_conv_allocate_shared(size_t bytes) {
  conv_shared* weights = kiln_allocate(kiln_plus(sizeof *weights, bytes), "packed weights");
  if (weights != NULL) atomic_init(&weights->users, 1);
  return weights;
}

conv_shared* kiln_conv_share(conv_shared* weights) {
  atomic_fetch_add_explicit(&weights->users, 1, memory_order_relaxed);
  return weights;
}

void kiln_conv_release(conv_shared* weights) {
  if (weights != NULL && atomic_fetch_sub_explicit(&weights->users, 1, memory_order_acq_rel) == 1) {
    kiln_free(weights);
  }
}
