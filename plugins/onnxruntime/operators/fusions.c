// ONNX Runtime's own fusions of transformer layers. Each is spelled out, so that the passes can
// move its bias, its skip and its activation into the layer before it.
#include <math.h>

#include "graph/chain.h"
#include "operators/operators.h"

static value* with_bias(reader* from, value* input, size_t bias_index) {
  value* bias = input_at(from, bias_index);
  return bias != NULL ? add_binary(from, KILN_ADD, input, bias) : input;
}

// The variant says whether it is the simplified one, which is RMS normalisation and has no beta.
void read_skip_layer_norm(reader* from) {
  enum { INPUT, SKIP, GAMMA, BETA };
  enum { MEAN = 1, INVERSE_DEVIATION, SUM };
  const bool is_rms = from->variant;
  REQUIRE(output_at(from, MEAN) == NULL && output_at(from, INVERSE_DEVIATION) == NULL,
          "its mean or its deviation is asked for");
  value* sum_output = output_at(from, SUM);
  from->output_count = 1;

  value* biased = with_bias(from, input_at(from, INPUT), is_rms ? BETA : BETA + 1);
  value* sum = add_binary(from, KILN_ADD, biased, input_at(from, SKIP));
  if (sum_output != NULL) {
    if (sum_output->rank == 0) copy_shape(sum_output, sum);
    set_output(sum->producer, 0, sum_output);
    sum = sum_output;
  }
  add_layer_norm(from, sum, input_at(from, GAMMA), is_rms ? NULL : input_at(from, BETA), 1e-12f);
}

// BiasGelu, FastGelu and Gelu. The variant is the function.
void read_bias_gelu(reader* from) {
  add_activation(from, with_bias(from, input_at(from, 0), 1),
                 (kiln_activation){(kiln_unary_op)from->variant});
}

// x * sigmoid(alpha x) is SiLU(alpha x) / alpha.
void read_quick_gelu(reader* from) {
  const float alpha = float_attribute(from, "alpha", 1.702f);
  REQUIRE(fabsf(alpha) >= 1.0f / 16 && fabsf(alpha) <= 16, "its alpha is %g", alpha);
  value* scaled = add_activation(from, input_at(from, 0), times(alpha));
  add_activation(from, add_activation(from, scaled, (kiln_activation){KILN_SILU}),
                 times(1 / alpha));
}
