// The operators on bytes that have no weights. test/judge holds them to their formulas; here every
// ISA and split over threads must give the bytes of the scalar kernels, between unmapped pages.
#include <functional>

#include "refusal.h"

namespace {

constexpr kiln_quantisation kSigned = {KILN_I8, 0.031f, -5}, kUnsigned = {KILN_U8, 0.05f, 131};

// Images that are a slice of wider ones.
struct Images {
  size_t batch, height, width, channels, stride;
  size_t Span() const { return (batch * height * width - 1) * stride + channels; }
};

using Operator = std::function<kiln_status(const kiln_table*, const void* input, void* output,
                                           const kiln_threads*)>;

class I8Layers : public CeilingTest {
 protected:
  void ExpectAsScalar(Images from, Images to, const Operator& run) {
    static const Table scalar = MakeTable({.max_isa = "scalar"});
    const Guarded<uint8_t> input(from.Span(), random_), output(to.Span(), random_);
    const std::vector<uint8_t> before = output.Copy();
    std::vector<uint8_t> expected = before;
    ASSERT_OK(run(scalar.get(), input.data(), expected.data(), nullptr));
    const kiln_threads threads = BackwardThreads(random_.Between(2, 5));
    ASSERT_OK(run(table(), input.data(), output.data(), &threads));
    ASSERT_TRUE(HoldsExactly(output.data(), expected)) << from.channels << " channels";
    ASSERT_NE(expected, before);
    for (size_t i = 0; i < before.size(); i++) {
      ASSERT_TRUE(i % to.stride < to.channels || output[i] == before[i]) << "the gap at " << i;
    }
  }

  Random random_{1};
};
FOR_EACH_CEILING(I8Layers);

constexpr Images kImages[] = {
    {1, 5, 3, 1, 1}, {2, 41, 37, 24, 24}, {1, 33, 30, 67, 80}, {1, 9, 9, 3300, 3301}};

TEST_P(I8Layers, Elementwise) {
  const Guarded<uint8_t> bytes(3300, random_);  // an operand for each channel, or a table
  for (const Images& x : kImages) {
    const size_t sizes[] = {x.batch * x.height * x.width, x.channels};
    const ptrdiff_t strides[] = {static_cast<ptrdiff_t>(x.stride), 1};
    for (const kiln_binary_op op : {KILN_ADD, KILN_MULTIPLY}) {
      ExpectAsScalar(x, x, [&](auto* table, auto* input, auto* output, auto* threads) {
        const kiln_i8_broadcast_args args = {
            sizeof args,    op,      input,   bytes.data(), {2, sizes, strides},
            {1, sizes + 1}, output,  strides, kSigned,      kUnsigned,
            kUnsigned,      nullptr, threads};
        return kiln_i8_broadcast(table, &args);
      });
    }
    ExpectAsScalar(x, x, [&](auto* table, auto* input, auto* output, auto* threads) {
      const kiln_i8_requantise_args args = {sizeof args, sizes[0], sizes[1],  input,   output,
                                            x.stride,    x.stride, kUnsigned, kSigned, threads};
      return kiln_i8_requantise(table, &args);
    });
    ExpectAsScalar(x, x, [&](auto* table, auto* input, auto* output, auto* threads) {
      const kiln_i8_lookup_args args = {sizeof args, bytes.data(), sizes[0], sizes[1], input,
                                        output,      x.stride,     x.stride, threads};
      return kiln_i8_lookup(table, &args);
    });
  }
}

TEST_P(I8Layers, Pooling) {
  for (const Images& x : kImages) {
    const Images y = {x.batch, (x.height + 1) / 2, x.width, x.channels, x.stride};
    for (const kiln_pooling pooling : {KILN_POOL_MAX, KILN_POOL_AVERAGE}) {
      ExpectAsScalar(x, y, [&](auto* table, auto* input, auto* output, auto* threads) {
        const kiln_window window = {3, 3, 2, 1, 1, 1, 1, 1, 1, 1};
        const kiln_i8_pooling_args args = {
            sizeof args, pooling, x.batch, x.height, x.width,  x.channels, window,    false,
            false,       input,   output,  x.stride, y.stride, kSigned,    kUnsigned, threads};
        return kiln_i8_pooling(table, &args);
      });
    }
    const Images means = {x.batch, 1, 1, x.channels, x.stride};
    ExpectAsScalar(x, means, [&](auto* table, auto* input, auto* output, auto* threads) {
      const kiln_i8_global_average_pool_args args = {sizeof args, x.batch, x.height,  x.width,
                                                     x.channels,  input,   output,    x.stride,
                                                     x.stride,    kSigned, kUnsigned, threads};
      return kiln_i8_global_average_pool(table, &args);
    });
  }
}

kiln_i8_resize2d_args Resizing(Images x, Images y, const void* input, void* output) {
  return {.size = sizeof(kiln_i8_resize2d_args),
          .batch = x.batch,
          .channels = x.channels,
          .height = x.height,
          .width = x.width,
          .output_height = y.height,
          .output_width = y.width,
          .input = input,
          .output = output,
          .input_channel_stride = x.stride,
          .output_channel_stride = y.stride,
          .input_quantisation = kUnsigned,
          .output_quantisation = kSigned};
}

TEST_P(I8Layers, Resizing) {
  for (const Images& x : kImages) {
    const Images y = {x.batch, x.height + 2, x.width - 1, x.channels, x.stride};
    for (const kiln_resize_mode mode : {KILN_RESIZE_NEAREST, KILN_RESIZE_LINEAR}) {
      ExpectAsScalar(x, y, [&](auto* table, auto* input, auto* output, auto* threads) {
        kiln_i8_resize2d_args args = Resizing(x, y, input, output);
        args.mode = mode, args.threads = threads;
        return kiln_i8_resize2d(table, &args);
      });
    }
  }
}

TEST_P(I8Layers, ImageToTensor) {
  const float mean[] = {120, 110, 100}, scale[] = {0.01f, 0.02f, 0.03f};
  for (const kiln_layout layout : {KILN_NHWC, KILN_NCHW}) {
    ExpectAsScalar({1, 150, 131, 4, 4}, {1, 150, 131, 3, 3},
                   [&](auto* table, auto* input, auto* output, auto* threads) {
                     const kiln_i8_image_to_tensor_args args = {sizeof args,
                                                                static_cast<const uint8_t*>(input),
                                                                131,
                                                                150,
                                                                0,
                                                                KILN_BGRA,
                                                                KILN_ORDER_RGB,
                                                                layout,
                                                                mean,
                                                                scale,
                                                                output,
                                                                kSigned,
                                                                threads};
                     return kiln_i8_image_to_tensor(table, &args);
                   });
  }
}

TEST(I8Average, SumsTheMostElementsWithoutOverflow) {
  const std::vector<uint8_t> highest(size_t{1} << 23, 127);
  int8_t mean = 0;
  const kiln_quantisation q = {KILN_I8, 1, -128};
  const kiln_i8_global_average_pool_args args = {sizeof args, 1, 2048, 4096, 1, highest.data(),
                                                 &mean,       0, 0,    q,    q};
  ASSERT_OK(kiln_i8_global_average_pool(nullptr, &args));
  EXPECT_EQ(mean, 127);
}

// `field` lies in the Trial that `run` calls.
void ExpectChecked(const std::function<kiln_status()>& run, kiln_quantisation& field,
                   const std::string& name) {
  const auto expect = [&](kiln_quantisation bad, const char* words) {
    field = bad;
    EXPECT_TRUE(Refused(run(), (name + words).c_str()));
  };
  expect({KILN_F32, 1, 0}, ".type is 0");
  for (const float scale : {-1.0f, NAN, INFINITY}) expect({KILN_I8, scale, 0}, ".scale is");
  if (name.starts_with("output")) expect({KILN_I8, 0, 0}, ".scale is 0");
  expect({KILN_I8, 1, 128}, ".zero_point is 128");
  expect({KILN_I8, 1, -129}, ".zero_point is -129");
  expect({KILN_U8, 1, -1}, ".zero_point is -1");
  expect({KILN_U8, 1, 256}, ".zero_point is 256");
}
#define EXPECT_CHECKED(field) ExpectChecked(std::ref(args), args.field, #field)

class I8Refusals : public testing::Test {
 protected:
  void TearDown() override { EXPECT_TRUE(HoldsExactly(output_, {7, 7, 7, 7})); }

  template <typename Args>
  void ExpectTensorsChecked(Trial<Args>& args) {
    EXPECT_REFUSED(args.size = 8, "size");
    EXPECT_REFUSED(args.input = nullptr, "input");
    EXPECT_REFUSED(args.output = nullptr, "output");
    EXPECT_REFUSED(args.output = input_ + 1, "overlap");
    EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  }

  uint8_t input_[256] = {}, output_[4] = {7, 7, 7, 7};
};

TEST_F(I8Refusals, Broadcast) {
  const size_t sizes[] = {4, 3};
  Trial<kiln_i8_broadcast_args> args(kiln_i8_broadcast, {sizeof(kiln_i8_broadcast_args),
                                                         KILN_ADD,
                                                         input_,
                                                         input_,
                                                         {1, sizes},
                                                         {1, sizes},
                                                         output_,
                                                         nullptr,
                                                         kSigned,
                                                         kSigned,
                                                         kSigned});
  EXPECT_REFUSED(args.op = KILN_DIVIDE, "op is 5");
  EXPECT_REFUSED(args.b_shape.sizes = sizes + 1, "to broadcast");
  EXPECT_REFUSED(args.b = nullptr, "b is NULL");
  EXPECT_REFUSED(args.output = input_ + 1, "overlap");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  for (const kiln_i8_clamp bad : {kiln_i8_clamp{5, 4}, {0, 128}, {-129, 0}})
    EXPECT_REFUSED(args.clamp = &bad, "clamp is");
  EXPECT_CHECKED(a_quantisation);
  EXPECT_CHECKED(b_quantisation);
  EXPECT_CHECKED(output_quantisation);
}

TEST_F(I8Refusals, Requantise) {
  Trial<kiln_i8_requantise_args> args(
      kiln_i8_requantise,
      {sizeof(kiln_i8_requantise_args), 2, 2, input_, output_, 0, 0, kSigned, kSigned});
  ExpectTensorsChecked(args);
  EXPECT_REFUSED(args.input_stride = 1, "input_stride is 1");
  EXPECT_CHECKED(input_quantisation);
  EXPECT_CHECKED(output_quantisation);
}

TEST_F(I8Refusals, Tables) {
  Trial<kiln_i8_lookup_args> args(kiln_i8_lookup,
                                  {sizeof(kiln_i8_lookup_args), input_, 2, 2, input_, output_});
  ExpectTensorsChecked(args);
  EXPECT_REFUSED(args.bytes = nullptr, "bytes is NULL");

  const kiln_activation bad = {KILN_CLAMP, 1, 0};
  EXPECT_TRUE(Refused(kiln_i8_tabulate({1, &bad}, kSigned, kSigned, input_), "steps[0]"));
  EXPECT_TRUE(Refused(kiln_i8_tabulate({}, kSigned, kSigned, nullptr), "bytes is NULL"));
  kiln_quantisation q{};
  ExpectChecked([&] { return kiln_i8_tabulate({}, q, kSigned, input_); }, q, "input");
  ExpectChecked([&] { return kiln_i8_tabulate({}, kSigned, q, input_); }, q, "output");
}

TEST_F(I8Refusals, Pooling) {
  Trial<kiln_i8_pooling_args> args(kiln_i8_pooling, {sizeof(kiln_i8_pooling_args),
                                                     KILN_POOL_MAX,
                                                     1,
                                                     2,
                                                     1,
                                                     2,
                                                     {},
                                                     false,
                                                     false,
                                                     input_,
                                                     output_,
                                                     0,
                                                     0,
                                                     kSigned,
                                                     kSigned});
  ExpectTensorsChecked(args);
  EXPECT_REFUSED(SetEnum(args.pooling, 2), "pooling is 2");
  EXPECT_REFUSED(args.window.kernel_height = 3, "must hold the window");
  EXPECT_REFUSED(args.output_channel_stride = 1, "output_channel_stride is 1");
  EXPECT_CHECKED(input_quantisation);
  EXPECT_CHECKED(output_quantisation);
}

TEST_F(I8Refusals, GlobalAveragePooling) {
  Trial<kiln_i8_global_average_pool_args> args(
      kiln_i8_global_average_pool, {sizeof(kiln_i8_global_average_pool_args), 1, 2, 2, 4, input_,
                                    output_, 0, 0, kSigned, kSigned});
  ExpectTensorsChecked(args);
  EXPECT_REFUSED(args.width = 0, "at least one pixel");
  EXPECT_REFUSED(args.width = (1 << 22) + 1, "at most 8388608");
  EXPECT_CHECKED(input_quantisation);
  EXPECT_CHECKED(output_quantisation);
}

TEST_F(I8Refusals, Resizing) {
  Trial<kiln_i8_resize2d_args> args(kiln_i8_resize2d,
                                    Resizing({1, 3, 3, 1, 1}, {1, 2, 2, 1, 1}, input_, output_));
  ExpectTensorsChecked(args);
  EXPECT_REFUSED(args.scale_width = -1, "scale_width is -1");
  EXPECT_CHECKED(input_quantisation);
  EXPECT_CHECKED(output_quantisation);
}

TEST_F(I8Refusals, ImageToTensor) {
  Trial<kiln_i8_image_to_tensor_args> args(kiln_i8_image_to_tensor,
                                           {.size = sizeof(kiln_i8_image_to_tensor_args),
                                            .pixels = input_,
                                            .width = 2,
                                            .height = 2,
                                            .output = output_,
                                            .output_quantisation = kSigned});
  EXPECT_REFUSED(args.format = KILN_NV12, "format is 5");
  EXPECT_REFUSED(args.row_stride = 1, "row_stride is 1");
  EXPECT_REFUSED(args.output = input_ + 1, "overlap");
  EXPECT_CHECKED(output_quantisation);
}

}  // namespace
