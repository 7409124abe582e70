// Matrix products whose input is quantised at run time. A model has each in one of three forms:
//
//   DynamicQuantizeMatMul(x, w, w_scale, w_zero, bias)
//
//   a, scale, zero = DynamicQuantizeLinear(x)
//   MatMulIntegerToFloat(a, w, scale, w_scale, zero, w_zero, bias)
//
//   a, scale, zero = DynamicQuantizeLinear(x)
//   Mul(Cast(MatMulInteger(a, w, zero, w_zero)), Mul(scale, w_scale))
//
// The last node becomes a layer that reads x. Those before it become OP_UNMADE, and only tell that
// one what it needs. passes/claim.c takes all the nodes or none.
#include "operators/operators.h"
#include "operators/quantised_linear.h"

enum { BYTES, SCALE, ZERO_POINT, QUANTISER_OUTPUTS };  // of DynamicQuantizeLinear
enum { MOST_DEPTH = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

static const char* const other_use = "it is no part of a product by constant bytes";

static bool fits_channels(const value* parameter, int64_t channels) {
  const int64_t count = element_count(parameter);
  return parameter->rank <= 1 && (count == 1 || count == channels);
}

static void add_layer(reader* from, value* input, quantised_arrays arrays) {
  const value *weights = arrays.weights, *zero_points = arrays.zero_points;
  REQUIRE(weights != NULL && arrays.scales != NULL, "it lacks an input");
  REQUIRE(is_bytes(weights) && weights->rank == 2, "its weights are not a matrix of bytes");
  REQUIRE(weights->sizes[0] <= MOST_DEPTH, "its sums could leave int32");
  REQUIRE(fits_channels(arrays.scales, weights->sizes[1]) &&
              (zero_points == NULL || (zero_points->type == weights->type &&
                                       fits_channels(zero_points, weights->sizes[1]))),
          "its scales or zero points are not those of its output channels");
  const kiln_f32_quantised_linear_desc form = {
      .input_channels = (size_t)weights->sizes[0],
      .output_channels = (size_t)weights->sizes[1],
      .format = weights->type == TYPE_INT8 ? KILN_WEIGHTS_I8 : KILN_WEIGHTS_U8,
      .input_scaling = KILN_INPUT_PER_TENSOR,
      .inputs_first = true,
      .scale_per_channel = element_count(arrays.scales) > 1,
      .zero_point_per_channel = zero_points != NULL && element_count(zero_points) > 1};
  add_quantised_linear(from, input, form, arrays);
}

void read_dynamic_matmul(reader* from) {
  add_layer(from, input_at(from, 0),
            (quantised_arrays){input_at(from, 1), input_at(from, 2), input_at(from, 3),
                               input_at(from, 4)});
}

// The node that stands for `of`, if that is such a part.
static const node* part_for(const value* of, unmade_part part) {
  const node* producer = producer_of(of, OP_UNMADE);
  return producer != NULL && producer->unmade == part ? producer : NULL;
}

// The DynamicQuantizeLinear that makes both.
static const node* quantiser_of(const value* bytes, const value* zero_point) {
  const node* found = part_for(bytes, UNMADE_BYTES);
  REQUIRE(
      found != NULL && found->outputs[BYTES] == bytes && found->outputs[ZERO_POINT] == zero_point,
      "%s", other_use);
  return found;
}

void read_dynamic_quantise(reader* from) {
  REQUIRE(from->output_count == QUANTISER_OUTPUTS && output_at(from, SCALE) != NULL &&
              output_at(from, ZERO_POINT) != NULL,
          "an output is left out");
  ADD_NODE(from, OP_UNMADE, input_at(from, 0))->unmade = UNMADE_BYTES;
}

void read_dynamic_to_float(reader* from) {
  const node* source = quantiser_of(input_at(from, 0), input_at(from, 4));
  REQUIRE(input_at(from, 2) == source->outputs[SCALE], "%s", other_use);
  add_layer(from, source->inputs[0],
            (quantised_arrays){input_at(from, 1), input_at(from, 3), input_at(from, 5),
                               input_at(from, 6)});
}

// The inputs of UNMADE_SUMS.
enum { SUMMED_BYTES, SUMMED_WEIGHTS, SUMMED_ZERO_POINTS };

void read_dynamic_sums(reader* from) {
  quantiser_of(input_at(from, 0), input_at(from, 2));
  ADD_NODE(from, OP_UNMADE, input_at(from, 0), input_at(from, 1), input_at(from, 3))->unmade =
      UNMADE_SUMS;
  from->outputs[0]->type = TYPE_SUMS;
}

void read_dynamic_cast(reader* from) {
  const node* sums = part_for(input_at(from, 0), UNMADE_SUMS);
  REQUIRE(sums != NULL && from->outputs[0]->type == TYPE_FLOAT, "%s", other_use);
  ignore_cast_attributes(from);
  ADD_NODE(from, OP_UNMADE, input_at(from, 0))->unmade = UNMADE_FLOATS;
}

// Either of the two, with its inputs in either order.
void read_dynamic_mul(reader* from) {
  for (size_t side = 0; side < 2; side++) {
    value *one = input_at(from, side), *other = input_at(from, 1 - side);
    const node* source = part_for(one, UNMADE_BYTES);
    if (source != NULL && one == source->outputs[SCALE] && other != NULL && other->is_constant) {
      ADD_NODE(from, OP_UNMADE, one, other)->unmade = UNMADE_SCALES;
      return;
    }
    const node *floats = part_for(one, UNMADE_FLOATS), *scales = part_for(other, UNMADE_SCALES);
    if (floats == NULL || scales == NULL) continue;
    const node* sums = floats->inputs[0]->producer;
    source = sums->inputs[SUMMED_BYTES]->producer;
    REQUIRE(scales->inputs[0]->producer == source, "%s", other_use);
    add_layer(from, source->inputs[0],
              (quantised_arrays){sums->inputs[SUMMED_WEIGHTS], scales->inputs[1],
                                 sums->inputs[SUMMED_ZERO_POINTS]});
    return;
  }
  fail(ORT_NOT_IMPLEMENTED, "%s", other_use);
}
