// kiln_f32_scale and kiln_f32_image_to_tensor: results under each ISA ceiling.
#include <array>
#include <cfenv>

#include "support.h"

namespace {

class Scale : public CeilingTest {
 protected:
  // Draws the optional fields, then checks every element, and that threads change no bit.
  void Check(size_t outer, size_t channels, size_t inner, Random& random) const {
    SCOPED_TRACE(testing::Message() << outer << " x " << channels << " x " << inner);
    const Guarded<float> input(outer * channels * inner, random);
    const Guarded<float> scale(channels, random);
    const Guarded<float> bias(channels, random);
    const Guarded<float> output(input.size(), random.OneIn(2));
    const kiln_clamp clamp = {-0.5f, 0.75f};
    kiln_f32_scale_args args = {outer,
                                channels,
                                inner,
                                input.data(),
                                random.OneIn(5) ? nullptr : scale.data(),
                                random.OneIn(5) ? nullptr : bias.data(),
                                output.data(),
                                random.OneIn(2) ? nullptr : &clamp};
    ASSERT_OK(kiln_f32_scale(table(), &args));
    for (size_t i = 0; i < input.size(); i++) {
      const size_t c = i / inner % channels;
      double answer = double{input[i]} * (args.scale ? scale[c] : 1) + (args.bias ? bias[c] : 0);
      if (args.clamp) answer = std::clamp<double>(answer, clamp.min, clamp.max);
      ASSERT_NEAR(output[i], answer, 2.4e-7) << "at " << i;
    }
    const kiln_threads threads = BackwardThreads(random.Between(2, 7));
    args.threads = &threads;
    args.output = input.data();
    ASSERT_OK(kiln_f32_scale(table(), &args));
    ASSERT_TRUE(input.Copy() == output.Copy()) << "threads, or working in place, changed the bits";
  }
};
FOR_EACH_CEILING(Scale);

TEST_P(Scale, EveryShortLength) {
  Random random(1);
  for (size_t length = 1; length <= 65 && !HasFailure(); length++) {
    Check(1, 1, length, random);
    Check(2, 3, length, random);
    Check(3, length, 1, random);
  }
}

TEST_P(Scale, TensorsThatThreadsCutWithinARow) {
  Random random(2);
  for (const size_t channels : {1, 3, 7, 65, 512, 513, 1500}) {
    Check(40000 / channels + 1, channels, 1, random);
    Check(2, channels, 20000 / channels + 2, random);
  }
}

TEST_P(Scale, PassesNanAndInfinityThroughReluInEveryTail) {
  const kiln_clamp relu = {0, INFINITY};
  for (size_t length = 3; length <= 65; length++) {
    std::vector<float> values(length - 3, 1);
    values.insert(values.end(), {NAN, -1, INFINITY});
    const kiln_f32_scale_args args = {1,       1,       length,        values.data(),
                                      nullptr, nullptr, values.data(), &relu};
    ASSERT_OK(kiln_f32_scale(table(), &args));
    EXPECT_TRUE(std::isnan(values[length - 3])) << length;
    EXPECT_EQ(values[length - 2], 0) << length;
    EXPECT_EQ(values[length - 1], INFINITY) << length;
  }
}

TEST_P(Scale, LeavesTheRoundingModeAlone) {
  float value = 1;
  const kiln_f32_scale_args args = {1, 1, 1, &value, nullptr, nullptr, &value};
  std::fesetround(kOtherRounding);
  const kiln_status status = kiln_f32_scale(table(), &args);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  ASSERT_OK(status);
  EXPECT_EQ(mode, kOtherRounding);
}

class Image : public CeilingTest {
 protected:
  // Spells formats and orders as letters, so as to share no logic with the operator.
  void Check(kiln_f32_image_to_tensor_args args, Random& random) const {
    const std::string bytes = std::array{"Y", "RGB", "BGR", "RGBA", "BGRA"}[args.format];
    const std::string tensor =
        std::array<std::string, 3>{bytes.substr(0, 3), "RGB", "BGR"}[args.order];
    SCOPED_TRACE(testing::Message() << bytes << " to " << tensor << ", layout " << args.layout
                                    << ", " << args.width << " x " << args.height);
    const size_t row_bytes = args.width * bytes.size();
    const size_t stride = row_bytes + (random.OneIn(2) ? 0 : random.Between(1, 9));
    const size_t plane = args.width * args.height;
    const Guarded<uint8_t> pixels((args.height - 1) * stride + row_bytes, random);
    const Guarded<float> mean(tensor.size(), random);
    const Guarded<float> scale(tensor.size(), random);
    const Guarded<float> output(plane * tensor.size(), random.OneIn(2));
    const kiln_threads threads = BackwardThreads(random.Between(1, 4));
    args.pixels = pixels.data();
    args.row_stride = stride == row_bytes && random.OneIn(2) ? 0 : stride;
    args.mean = random.OneIn(5) ? nullptr : mean.data();
    args.scale = random.OneIn(5) ? nullptr : scale.data();
    args.output = output.data();
    args.threads = &threads;
    ASSERT_OK(kiln_f32_image_to_tensor(table(), &args));
    for (size_t c = 0; c < tensor.size(); c++) {
      const size_t byte = bytes == "Y" ? 0 : bytes.find(tensor[c]);
      for (size_t i = 0; i < plane; i++) {
        const float pixel = pixels[i / args.width * stride + i % args.width * bytes.size() + byte];
        ASSERT_EQ(output[args.layout == KILN_NCHW ? c * plane + i : i * tensor.size() + c],
                  (pixel - (args.mean ? mean[c] : 0)) * (args.scale ? scale[c] : 1))
            << "channel " << c << " of pixel " << i;
      }
    }
  }

  void CheckEveryConversion(size_t width, size_t height, Random& random) const {
    for (const auto format : {KILN_GRAY, KILN_RGB, KILN_BGR, KILN_RGBA, KILN_BGRA}) {
      for (const auto order : {KILN_ORDER_SAME, KILN_ORDER_RGB, KILN_ORDER_BGR}) {
        for (const auto layout : {KILN_NHWC, KILN_NCHW}) {
          Check({nullptr, width, height, 0, format, order, layout}, random);
        }
      }
    }
  }
};
FOR_EACH_CEILING(Image);

TEST_P(Image, EveryFormatOrderLayoutAndWidthToTheBit) {
  Random random(3);
  for (size_t width = 1; width <= 65 && !HasFailure(); width++) {
    CheckEveryConversion(width, random.Between(1, 3), random);
  }
}

TEST_P(Image, ImagesThatThreadsShare) {
  Random random(4);
  CheckEveryConversion(131, 67, random);
}

TEST_P(Image, ACropEqualsItsPackedCopy) {
  Random random(5);
  const Guarded<uint8_t> frame(2 * 32 + 15, random);
  std::vector<uint8_t> packed;
  for (size_t y = 0; y < 3; y++) packed.insert(packed.end(), &frame[y * 32], &frame[y * 32] + 15);
  const auto convert = [&](const uint8_t* pixels, size_t row_stride) {
    std::vector<float> tensor(45);
    kiln_f32_image_to_tensor_args args = {pixels, 5, 3, row_stride, KILN_RGB};
    args.output = tensor.data();
    EXPECT_EQ(kiln_f32_image_to_tensor(table(), &args), KILN_OK);
    return tensor;
  };
  EXPECT_EQ(convert(frame.data(), 32), convert(packed.data(), 0));
}

TEST_P(Image, TorchvisionStatisticsInPixelUnits) {
  const uint8_t white = 255;
  const float mean = 255 * 0.485f;
  const float scale = 1 / (255 * 0.229f);
  float output = 0;
  const kiln_f32_image_to_tensor_args args = {
      .pixels = &white, .width = 1, .height = 1, .mean = &mean, .scale = &scale, .output = &output};
  ASSERT_OK(kiln_f32_image_to_tensor(table(), &args));
  EXPECT_NEAR(output, 2.24891, 1e-5);
}

}  // namespace
