// Real threads: first use, shared objects, and the adapters. The sanitize suite adds TSan.
#include <unistd.h>

#include <cfenv>
#include <ctime>
#include <latch>
#include <set>
#include <thread>

#include "conv_methods.h"
#include "fresh_process.h"
#include "support/float_mode.h"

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

#ifdef __x86_64__
constexpr kiln_float_mode kFlushToZero = 0x8040;
#elif defined(__arm__) || defined(__aarch64__)
constexpr kiln_float_mode kFlushToZero = 1 << 24;
#else
constexpr kiln_float_mode kFlushToZero = 0;
#endif

// Runs each task on a thread in the mode that `pool` points to, which the task must leave there.
void RunInOwnMode(void* pool, void (*task)(void*, size_t), void* context, size_t tasks) {
  const kiln_float_mode own = *static_cast<kiln_float_mode*>(pool);
  Together(tasks, [=](size_t index) {
    kiln_float_mode_set(own);
    task(context, index);
    EXPECT_EQ(kiln_float_mode_get(), own);
  });
}

// How many of many products of 1e-20 and 1e-20, which is subnormal, come out as 0.
size_t FlushedProducts(kiln_float_mode caller, kiln_float_mode workers) {
  std::vector<float> values(1 << 16, 1e-20f);
  const float tiny = 1e-20f;
  const kiln_threads threads = {2, &workers, RunInOwnMode};
  const kiln_f32_scale_args args = {
      1, 1, values.size(), values.data(), &tiny, nullptr, values.data(), nullptr, &threads};
  const Table scalar = MakeTable({.max_isa = "scalar"});  // 32-bit NEON always flushes
  const kiln_float_mode before = kiln_float_mode_get();
  kiln_float_mode_set(caller);
  EXPECT_EQ(kiln_f32_scale(scalar.get(), &args), KILN_OK);
  EXPECT_EQ(kiln_float_mode_get(), caller);
  kiln_float_mode_set(before);
  return static_cast<size_t>(std::ranges::count(values, 0.0f));
}

TEST(FloatMode, TheCallerAloneDecidesOnFlushingToZero) {
  if (kFlushToZero == 0) GTEST_SKIP() << "this CPU has no such mode";
  const kiln_float_mode usual = kiln_float_mode_get();
  EXPECT_EQ(FlushedProducts(usual | kFlushToZero, usual), size_t{1} << 16);
  EXPECT_EQ(FlushedProducts(usual, usual | kFlushToZero), 0u);
}

TEST(FloatMode, EveryOperatorRoundsAsTheCallerDoes) {
  const Network network;
  kiln_float_mode workers = kiln_float_mode_get();
  const kiln_threads threads = {3, &workers, RunInOwnMode};
  [[maybe_unused]] const auto nearest = network.Run(nullptr);
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  const auto serial = network.Run(nullptr), threaded = network.Run(&threads);
  ASSERT_EQ(std::fesetround(FE_TONEAREST), 0);
#ifndef __arm__  // whose NEON always rounds to nearest
  EXPECT_FALSE(serial == nearest);
#endif
  EXPECT_TRUE(threaded == serial);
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

TEST(Adapters, PthreadpoolRestsWhenToldTo) {
#ifdef KILN_TEST_PTHREADPOOL
  const Network network;
  pthreadpool_t pool = pthreadpool_create(2);
  const kiln_threads threads = kiln_pthreadpool_threads(pool);
  const auto first = network.Run(&threads);
  kiln_pthreadpool_rest(pool);
  const std::clock_t start = std::clock();  // the CPU time of all threads
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 200);
  EXPECT_TRUE(network.Run(&threads) == first);
  pthreadpool_destroy(pool);
#else
  GTEST_SKIP() << "built without pthreadpool";
#endif
}

TEST(Adapters, OpenMpKeepsOneTeamHoweverFewTheTasks) {
#ifdef _OPENMP
  const kiln_threads threads = kiln_openmp_threads(6);
  std::set<pid_t> seen;
  for (const size_t tasks : {6, 2, 6, 3, 5, 6}) {
    std::vector<pid_t> ids(tasks);
    threads.run(
        threads.pool, [](void* all, size_t i) { static_cast<pid_t*>(all)[i] = gettid(); },
        ids.data(), tasks);
    seen.insert(ids.begin(), ids.end());
  }
  EXPECT_EQ(seen.size(), 6u);
#else
  GTEST_SKIP() << "built without OpenMP";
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
