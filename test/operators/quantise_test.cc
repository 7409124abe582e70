// kiln_quantise and kiln_dequantise.
#include <cfloat>

#include "refusal.h"

namespace {

class Quantise : public CeilingTest {
 protected:
  template <typename T>
  std::vector<int> Bytes(const std::vector<float>& input, float scale, int32_t zero_point) {
    std::vector<T> output(input.size());
    const kiln_quantise_args args = {sizeof args, TypeOf<T>(),  1,
                                     1,           input.size(), input.data(),
                                     &scale,      &zero_point,  output.data()};
    EXPECT_EQ(kiln_quantise(table(), &args), KILN_OK) << kiln_last_error();
    return {output.begin(), output.end()};
  }

  template <typename T>
  static kiln_type TypeOf() {
    return std::is_signed_v<T> ? KILN_I8 : KILN_U8;
  }

  // There and back, between unmapped pages, against the definition.
  template <typename T>
  void ExpectRight(size_t outer, size_t channels, size_t inner, Random& random) {
    SCOPED_TRACE(testing::Message() << outer << " x " << channels << " x " << inner);
    const size_t count = outer * channels * inner;
    const Guarded<float> input(count, random), scale(channels, random), back(count, random);
    const Guarded<int32_t> zero_point(channels, random);
    const Guarded<T> bytes(count, random);
    const bool has_zero_point = !random.OneIn(4);
    for (float& value : scale) value = 0.011f + 0.01f * value;
    for (int32_t& value : zero_point) value = has_zero_point ? random.Element<T>() : 0;
    std::vector<T> right_bytes(count);
    std::vector<float> right_back(count);
    for (size_t i = 0; i < count; i++) {
      const size_t c = i / inner % channels;
      const int whole = static_cast<int>(std::lrint(input[i] / scale[c])) + zero_point[c];
      right_bytes[i] = static_cast<T>(
          std::clamp<int>(whole, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
      right_back[i] = static_cast<float>(right_bytes[i] - zero_point[c]) * scale[c];
    }

    const kiln_threads threads = BackwardThreads(random.Between(1, 5));
    const int32_t* zeros = has_zero_point ? zero_point.data() : nullptr;
    const kiln_quantise_args there = {sizeof there, TypeOf<T>(),  outer, channels,     inner,
                                      input.data(), scale.data(), zeros, bytes.data(), &threads};
    ASSERT_OK(kiln_quantise(table(), &there));
    ASSERT_TRUE(HoldsExactly(bytes.data(), right_bytes));
    const kiln_dequantise_args again = {sizeof again, TypeOf<T>(),  outer, channels,    inner,
                                        bytes.data(), scale.data(), zeros, back.data(), &threads};
    ASSERT_OK(kiln_dequantise(table(), &again));
    ASSERT_TRUE(HoldsExactly(back.data(), right_back));
  }
};
FOR_EACH_CEILING(Quantise);

TEST_P(Quantise, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  EXPECT_EQ(Bytes<int8_t>({1, 3, 5, -1}, 2, 1), (std::vector{1, 3, 3, 1}));
  EXPECT_EQ(Bytes<uint8_t>({1, 3, 5, -1}, 2, 1), (std::vector{1, 3, 3, 1}));
}

TEST_P(Quantise, SaturatesAndTakesNanForZero) {
  const std::vector<float> extremes = {3e9f, -3e9f, FLT_MAX, INFINITY, -INFINITY, NAN, -NAN};
  EXPECT_EQ(Bytes<int8_t>(extremes, 0.5f, -7), (std::vector{127, -128, 127, 127, -128, -7, -7}));
  EXPECT_EQ(Bytes<uint8_t>(extremes, 0.5f, 255), (std::vector{255, 0, 255, 255, 0, 255, 255}));
}

TEST_P(Quantise, MatchesItsDefinitionOnAnyThreads) {
  const size_t shapes[][3] = {{1, 1, 1},  {3, 1, 21},  {1, 1, 40001}, {13001, 3, 1},
                              {2, 3, 1},  {900, 5, 9}, {270, 131, 1}, {50, 700, 1},
                              {2, 70, 9}, {3, 7, 1999}};
  Random random(1);
  for (const auto& [outer, channels, inner] : shapes) {
    ExpectRight<int8_t>(outer, channels, inner, random);
    ExpectRight<uint8_t>(outer, channels, inner, random);
  }
}

// What both directions refuse. `scale` and `zero_point` are the two of each in `args`.
template <typename Args>
void ExpectRefusals(Trial<Args>& args, float* scale, int32_t* zero_point) {
  EXPECT_REFUSED(args.size = 8, "size");
  EXPECT_REFUSED(args.type = KILN_F32, "type is 0");
  EXPECT_REFUSED(args.input = nullptr, "input");
  EXPECT_REFUSED(args.output = nullptr, "output");
  EXPECT_REFUSED(args.scale = nullptr, "scale");
  EXPECT_REFUSED(args.outer = SIZE_MAX / 2, "outer x channels x inner");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  EXPECT_REFUSED(args.input = static_cast<float*>(args.output), "overlap");
  EXPECT_REFUSED(args.scale = static_cast<float*>(args.output), "overlap");
  EXPECT_REFUSED(args.output = reinterpret_cast<float*>(zero_point), "overlap");
  for (const float bad : {-1.0f, NAN, INFINITY}) EXPECT_REFUSED(scale[1] = bad, "scale[1]");
  scale[1] = 1;
  EXPECT_REFUSED(zero_point[1] = 128, "zero_point[1] is 128");
  EXPECT_REFUSED(zero_point[1] = -129, "zero_point[1] is -129");
  EXPECT_REFUSED((args.type = KILN_U8, zero_point[1] = -1), "zero_point[1] is -1");
  EXPECT_REFUSED((args.type = KILN_U8, zero_point[1] = 256), "zero_point[1] is 256");
  zero_point[1] = 0;
  args.inner = 0, args.input = nullptr;
  EXPECT_EQ(args(), KILN_OK);
}

TEST(QuantiseRefusals, NameTheCauseAndWriteNothing) {
  float floats[2] = {5, 6}, scale[2] = {1, 1};
  int32_t zero_point[2] = {};
  alignas(float) int8_t bytes[8] = {7, 8};
  Trial<kiln_quantise_args> there(kiln_quantise, {sizeof(kiln_quantise_args), KILN_I8, 1, 2, 1,
                                                  floats, scale, zero_point, bytes});
  Trial<kiln_dequantise_args> back(kiln_dequantise, {sizeof(kiln_dequantise_args), KILN_I8, 1, 2, 1,
                                                     bytes, scale, zero_point, floats});
  ExpectRefusals(there, scale, zero_point);
  ExpectRefusals(back, scale, zero_point);
  scale[1] = 0;
  EXPECT_TRUE(Refused(there(), "scale[1] is 0"));
  EXPECT_TRUE(HoldsExactly(bytes, {7, 8}));
  EXPECT_TRUE(HoldsExactly(floats, {5, 6}));

  ASSERT_OK(back());  // a channel of weights may be all zeros
  EXPECT_TRUE(HoldsExactly(floats, {7, 0}));
}

}  // namespace
