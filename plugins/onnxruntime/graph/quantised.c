#include "graph/quantised.h"

#include "graph/chain.h"

node* dequantiser_of(const value* floats) {
  node* producer = producer_of(floats, OP_DEQUANTISE);
  const bool fits =
      producer != NULL && producer->quantiser.channels == 1 && is_bytes(producer->inputs[0]);
  return fits ? producer : NULL;
}

kiln_quantisation quantisation_of(const node* each) {
  const quantiser* own = &each->quantiser;
  return (kiln_quantisation){own->type, own->scales[0], own->zero_points[0]};
}

kiln_quantisation plain_bytes(const value* bytes) {
  return (kiln_quantisation){bytes->type == TYPE_INT8 ? KILN_I8 : KILN_U8, 1, 0};
}

bool same_quantisation(kiln_quantisation a, kiln_quantisation b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point;
}

void keep_quantisation(node* each, kiln_quantisation kept) {
  each->quantised.inputs[0] = each->quantised.output = kept;
}

kiln_i8_clamp quantised_clamp(const chain* clamp, kiln_quantisation as) {
  const kiln_clamp bounds = clamp_of(clamp);
  uint8_t bytes[2];
  check_kiln(kiln_quantise(NULL, &(kiln_quantise_args){.size = sizeof(kiln_quantise_args),
                                                       .type = as.type,
                                                       .outer = 1,
                                                       .channels = 1,
                                                       .inner = 2,
                                                       .input = (float[]){bounds.min, bounds.max},
                                                       .scale = &as.scale,
                                                       .zero_point = &as.zero_point,
                                                       .output = bytes}));
  if (as.type == KILN_I8) return (kiln_i8_clamp){(int8_t)bytes[0], (int8_t)bytes[1]};
  return (kiln_i8_clamp){bytes[0], bytes[1]};
}

int64_t element_at(const value* constant, size_t index) {
  if (constant->type == TYPE_INT8) return ((const int8_t*)constant->data)[index];
  if (constant->type == TYPE_UINT8) return ((const uint8_t*)constant->data)[index];
  return ((const int64_t*)constant->data)[index];
}

void dequantise_constant(const node* each, float* output) {
  const value* input = each->inputs[0];
  const quantiser* own = &each->quantiser;
  size_t inner = 1;
  for (size_t axis = (size_t)each->axis + 1; axis < input->rank; axis++) {
    inner *= (size_t)input->sizes[axis];
  }
  for (size_t i = 0; i < (size_t)element_count(input); i++) {
    const size_t channel = i / inner % own->channels;
    output[i] = (float)(element_at(input, i) - own->zero_points[channel]) * own->scales[channel];
  }
}

bool is_identity_map(const byte_map* map) {
  for (size_t byte = 0; byte < sizeof map->bytes; byte++) {
    if (map->bytes[byte] != byte) return false;
  }
  return true;
}
