// Packed weights, which the last operator to use them frees.
#ifndef KILN_OPERATORS_CONV_SHARED_H
#define KILN_OPERATORS_CONV_SHARED_H

#include <stdatomic.h>

#include "operators/conv/layer.h"

typedef struct {
  atomic_size_t users;
  _Alignas(KILN_CACHE_LINE) char values[];
} conv_shared;

// A descriptor has one source of weights. It may have none if nothing will be packed.
kiln_status kiln_conv_check_weights(const conv_layer* shape, const void* weights,
                                    const void* weights_of, bool will_pack);

// With one user. On failure it returns NULL and sets the error.
conv_shared* kiln_conv_allocate_shared(size_t bytes);

// Adds a user, and returns its argument.
conv_shared* kiln_conv_share(conv_shared* weights);

// NULL is a no-op.
void kiln_conv_release(conv_shared* weights);

#endif  // KILN_OPERATORS_CONV_SHARED_H
