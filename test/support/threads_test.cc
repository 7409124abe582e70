// Real threads: first use, shared objects, and the adapters. The sanitize suite adds TSan.
#include <latch>
#include <thread>

#include "conv_methods.h"
#include "fresh_process.h"

#ifdef KILN_TEST_PTHREADPOOL
#include <kiln/pthreadpool.h>
#endif
#ifdef _OPENMP
#include <kiln/openmp.h>
#endif

namespace {

// Calls body(index) on `count` threads, which start together.
template <typename Body>
void Together(size_t count, Body body) {
  std::latch start(static_cast<ptrdiff_t>(count));
  std::vector<std::jthread> threads(count);
  for (size_t index = 0; index < count; index++) {
    threads[index] = std::jthread([&, index] {
      start.arrive_and_wait();
      body(index);
    });
  }
}

const kiln_threads kPlainThreads = {
    3, nullptr, [](void*, void (*task)(void*, size_t), void* context, size_t tasks) {
      EXPECT_LE(tasks, 3u);
      Together(tasks, [=](size_t index) { task(context, index); });
    }};

// A convolution of each method, and the operators that need no creating, over shared inputs.
class Network {
 public:
  Network() : random_(1), values_(1 << 16, random_), pixels_(1 << 16, random_) {
    for (kiln_f32_conv2d_desc desc : EveryMethod()) {
      desc.weights = values_.data();
      layers_.emplace_back(desc, MakeConv(table_.get(), desc));
    }
  }

  std::vector<std::vector<float>> Run(const kiln_threads* threads) const {
    std::vector<std::vector<float>> outputs;
    const auto output = [&] { return outputs.emplace_back(values_.size()).data(); };
    for (const auto& [desc, conv] : layers_) {
      const kiln_f32_conv2d_args args = {1,        desc.height, desc.width, values_.data(), nullptr,
                                         output(), nullptr,     0,          threads};
      EXPECT_EQ(kiln_f32_conv2d_run(conv.get(), &args), KILN_OK) << kiln_last_error();
    }
    const kiln_f32_scale_args scale = {3,       7,        3001,    values_.data(), values_.data(),
                                       nullptr, output(), nullptr, threads};
    EXPECT_EQ(kiln_f32_scale(table_.get(), &scale), KILN_OK);
    const kiln_f32_transpose_args transpose = {KILN_NCHW,      1,        7,      91, 101,
                                               values_.data(), output(), threads};
    EXPECT_EQ(kiln_f32_transpose(table_.get(), &transpose), KILN_OK);
    kiln_f32_image_to_tensor_args image = {pixels_.data(), 131, 163, 0, KILN_BGR};
    image.output = output();
    image.threads = threads;
    EXPECT_EQ(kiln_f32_image_to_tensor(table_.get(), &image), KILN_OK);
    return outputs;
  }

 private:
  Random random_;
  Guarded<float> values_;
  Guarded<uint8_t> pixels_;
  Table table_ = MakeTable({});
  std::vector<std::pair<kiln_f32_conv2d_desc, Conv>> layers_;
};

TEST(Threads, AllGetOneDefaultTableAtFirstUse) {
  InFreshProcess([] {
    std::vector<const kiln_table_info*> seen(16);
    std::vector<float> values(seen.size(), 3);
    Together(seen.size(), [&](size_t i) {
      const float two = 2;
      const kiln_f32_scale_args args = {1, 1, 1, &values[i], &two, nullptr, &values[i]};
      seen[i] = kiln_table_describe(nullptr);
      if (kiln_f32_scale(nullptr, &args) != KILN_OK) values[i] = NAN;
    });
    EXPECT_EQ(seen, std::vector(seen.size(), kiln_table_describe(nullptr)));
    EXPECT_EQ(values, std::vector<float>(seen.size(), 6));
  });
}

TEST(Threads, ShareOneTableAndItsOperators) {
  const Network network;
  const auto serial = network.Run(nullptr);
  Together(4, [&](size_t i) {
    EXPECT_TRUE(network.Run(i % 2 == 0 ? &kPlainThreads : nullptr) == serial) << "thread " << i;
  });
}

TEST(Threads, EachHaveTheirOwnLastError) {
  std::latch failed(4);
  Together(4, [&](size_t i) {
    const std::string name = "isa" + std::to_string(i);
    const kiln_table_options options = {name.c_str()};
    kiln_table* table = nullptr;
    const kiln_status status = kiln_table_create(&options, &table);
    failed.arrive_and_wait();
    EXPECT_TRUE(Refused(status, name.c_str()));
  });
}

TEST(Adapters, PthreadpoolGivesTheSerialBits) {
#ifdef KILN_TEST_PTHREADPOOL
  const Network network;
  pthreadpool_t pool = pthreadpool_create(2);
  const kiln_threads threads = kiln_pthreadpool_threads(pool);
  EXPECT_EQ(threads.count, 2u);
  EXPECT_TRUE(network.Run(&threads) == network.Run(nullptr));
  pthreadpool_destroy(pool);
  EXPECT_EQ(kiln_pthreadpool_threads(nullptr).count, 1u);
#else
  GTEST_SKIP() << "built without pthreadpool";
#endif
}

TEST(Adapters, OpenMpGivesTheSerialBitsEvenWhenNested) {
#ifdef _OPENMP
  const Network network;
  const kiln_threads threads = kiln_openmp_threads(3);
  const auto serial = network.Run(nullptr);
  EXPECT_TRUE(network.Run(&threads) == serial);
#pragma omp parallel num_threads(2)
  EXPECT_TRUE(network.Run(&threads) == serial);
  EXPECT_EQ(kiln_openmp_threads(0).count, static_cast<size_t>(omp_get_max_threads()));
#else
  GTEST_SKIP() << "built without OpenMP";
#endif
}

}  // namespace
