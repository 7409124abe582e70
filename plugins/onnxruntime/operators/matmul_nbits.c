// MatMulNBits, for weights of four bits.
#include "operators/operators.h"
#include "operators/quantised_linear.h"

enum { INPUT, WEIGHTS, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };
enum { ACCURACY_OF_INT8 = 4 };  // the one level that allows the input to become bytes

void read_matmul_nbits(reader* from) {
  const int64_t k = integer_attribute(from, "K", 0), n = integer_attribute(from, "N", 0);
  const int64_t block = integer_attribute(from, "block_size", 0);
  REQUIRE(integer_attribute(from, "bits", 4) == 4, "its weights do not have four bits");
  REQUIRE(block >= 16 && block <= 256 && (block & (block - 1)) == 0,
          "its block_size is %lld, and not 16, 32, 64, 128 or 256", (long long)block);
  REQUIRE(k > 0 && k <= INT32_MAX && n > 0 && n <= INT32_MAX, "its K or its N is out of range");
  REQUIRE(integer_attribute(from, "weight_prepacked", 0) == 0, "its weights are packed for a GPU");
  REQUIRE(input_at(from, GROUP_INDICES) == NULL, "it has g_idx");

  const quantised_arrays arrays = {input_at(from, WEIGHTS), input_at(from, SCALES),
                                   input_at(from, ZERO_POINTS), input_at(from, BIAS)};
  REQUIRE(arrays.weights != NULL && arrays.scales != NULL, "it lacks an input");
  REQUIRE(arrays.weights->type == TYPE_UINT8 &&
              (arrays.zero_points == NULL || arrays.zero_points->type == TYPE_UINT8),
          "its weights or zero points are not packed in uint8");
  const int64_t blocks = (k + block - 1) / block;
  REQUIRE(element_count(arrays.weights) == n * blocks * (block / 2) &&
              element_count(arrays.scales) == n * blocks &&
              (arrays.zero_points == NULL ||
               element_count(arrays.zero_points) == n * ((blocks + 1) / 2)),
          "its weights, scales or zero points do not fit K, N and block_size");

  const bool allows_bytes = integer_attribute(from, "accuracy_level", 0) == ACCURACY_OF_INT8;
  const kiln_f32_quantised_linear_desc form = {
      .input_channels = (size_t)k,
      .output_channels = (size_t)n,
      .format = KILN_WEIGHTS_U4,
      .input_scaling = allows_bytes ? KILN_INPUT_PER_BLOCK : KILN_INPUT_FLOAT,
      .block_size = (size_t)block};
  add_quantised_linear(from, input_at(from, INPUT), form, arrays);
}
