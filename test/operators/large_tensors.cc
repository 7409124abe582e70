// Tensors past 2^31 elements, where a 32-bit index would wrap. Needs 9 GiB: see scripts/test large.
#include <sys/mman.h>
#include <unistd.h>

#include "conv_case.h"

namespace {

constexpr size_t kPast = (size_t{1} << 31) + (1 << 20);

// Reads as any number of elements, but holds only one period of them, mapped again and again. The
// period is an odd number of pages, so an offset that is wrong by a power of two shows.
template <typename T>
class Periodic {
 public:
  explicit Periodic(size_t count) : bytes_((count * sizeof(T) / kPeriod + 1) * kPeriod) {
    const int file = memfd_create("period", 0);
    EXPECT_EQ(ftruncate(file, kPeriod), 0);
    void* all = mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < bytes_; at += kPeriod) {
      void* start = static_cast<char*>(all) + at;
      EXPECT_EQ(mmap(start, kPeriod, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
                start);
    }
    close(file);
    data_ = static_cast<T*>(all);
    Random random(1);
    for (size_t i = 0; i < kPeriod / sizeof(T); i++) data_[i] = T(random.Between(0, 255));
  }
  Periodic(const Periodic&) = delete;
  ~Periodic() { munmap(data_, bytes_); }

  const T* data() const { return data_; }
  T operator[](size_t index) const { return data_[index % (kPeriod / sizeof(T))]; }

 private:
  static constexpr size_t kPeriod = 251 * (64 << 10);
  size_t bytes_;
  T* data_;
};

class Large : public testing::Test {
 protected:
  static float* Output() {
    static const Guarded<float> output(kPast + (kPast >> 4), false);
    madvise(output.data(), output.size() * sizeof(float), MADV_HUGEPAGE);
    return output.data();
  }

  // Spoils a sample of the output, runs, and compares the sample: elements all over it, those
  // around each power of two, and the last ones.
  static void Check(size_t count, auto run, auto answer, double bound = 0) {
    ASSERT_GT(count, size_t{1} << 31);
    std::vector<size_t> sample;
    for (size_t i = 0; i < count; i += 100'003) sample.push_back(i);
    for (const size_t mark : {size_t{1} << 29, size_t{1} << 30, size_t{1} << 31, count - 500}) {
      for (size_t i = mark - 500; i < mark + 500; i++) sample.push_back(i);
    }
    float* output = Output();
    for (const size_t i : sample) output[i] = NAN;
    ASSERT_OK(run(output));
    for (const size_t i : sample) ASSERT_NEAR(output[i], answer(i), bound) << "at " << i;
  }

  // One image with 16 channels in and out, so that both tensors pass the mark.
  void CheckConvolution(kiln_layout layout, size_t kernel, size_t groups, size_t tile) {
    SCOPED_TRACE(testing::Message() << "layout " << layout);
    constexpr size_t kChannels = 16, kSize = 11'601, kPlane = kSize * kSize;
    const size_t inputs = kChannels / groups;
    Random random(2);
    const Guarded<float> weights(kChannels * inputs * kernel * kernel, random);
    kiln_f32_conv2d_desc desc = Layer(kChannels, kChannels, kSize, kernel);
    desc.layout = layout;
    desc.groups = groups;
    desc.weights = weights.data();
    desc.algorithm = tile != 0 ? KILN_CONV_WINOGRAD : KILN_CONV_DIRECT;
    desc.winograd_tile = tile;
    const auto run = [&](float* output) {
      const kiln_f32_conv2d_args args = {1, kSize, kSize, input_.data(), nullptr, output};
      return kiln_f32_conv2d_run(MakeConv(nullptr, desc).get(), &args);
    };
    const bool planar = layout == KILN_NCHW;
    const auto answer = [&](size_t at) {
      const size_t channel = planar ? at / kPlane : at % kChannels;
      const size_t pixel = planar ? at % kPlane : at / kChannels;
      const float* weight = &weights[channel * inputs * kernel * kernel];
      double sum = 0;
      for (size_t c = channel / inputs * inputs; c < (channel / inputs + 1) * inputs; c++) {
        for (size_t tap = 0; tap < kernel * kernel; tap++, weight++) {
          const size_t y = pixel / kSize + tap / kernel - kernel / 2;
          const size_t x = pixel % kSize + tap % kernel - kernel / 2;
          if (y >= kSize || x >= kSize) continue;
          const size_t from = y * kSize + x;
          sum += double{*weight} * input_[planar ? c * kPlane + from : from * kChannels + c];
        }
      }
      return sum;
    };
    Check(kChannels * kPlane, run, answer, 0.05);  // 1e-5 of the largest sums
  }

  const Periodic<float> input_{kPast + (kPast >> 4)};
};

TEST_F(Large, Scale) {
  const float scale[] = {2, 3, 4};
  for (const size_t inner : {size_t{1}, kPast / 3}) {
    const size_t outer = kPast / 3 / inner;
    const auto run = [&](float* output) {
      const kiln_f32_scale_args args = {outer, 3, inner, input_.data(), scale, nullptr, output};
      return kiln_f32_scale(nullptr, &args);
    };
    Check(outer * 3 * inner, run, [&](size_t i) { return input_[i] * scale[i / inner % 3]; });
  }
}

TEST_F(Large, Image) {
  constexpr size_t kSize = 26'801, kPlane = kSize * kSize;
  for (const bool planar : {false, true}) {
    const size_t stride = planar ? 3 * kSize : 7 * kSize;  // packed, or past 2^32 bytes
    const Periodic<uint8_t> pixels(kSize * stride);
    const auto run = [&](float* output) {
      kiln_f32_image_to_tensor_args args = {
          pixels.data(), kSize, kSize, stride, KILN_BGR, KILN_ORDER_RGB, kiln_layout(planar)};
      args.output = output;
      return kiln_f32_image_to_tensor(nullptr, &args);
    };
    Check(3 * kPlane, run, [&](size_t i) {
      const size_t pixel = planar ? i % kPlane : i / 3;
      return pixels[pixel / kSize * stride + pixel % kSize * 3 + 2 - (planar ? i / kPlane : i % 3)];
    });
  }
}

TEST_F(Large, PointwiseConvolution) {
  for (const auto layout : {KILN_NHWC, KILN_NCHW}) CheckConvolution(layout, 1, 1, 0);
}
TEST_F(Large, DepthwiseConvolution) {
  for (const auto layout : {KILN_NHWC, KILN_NCHW}) CheckConvolution(layout, 3, 16, 0);
}
TEST_F(Large, DirectConvolution) { CheckConvolution(KILN_NHWC, 3, 1, 0); }
TEST_F(Large, WinogradConvolution) {
  for (const auto layout : {KILN_NHWC, KILN_NCHW}) CheckConvolution(layout, 3, 1, 4);
}

}  // namespace
