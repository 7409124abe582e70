// What the operator tests share.
#ifndef KILN_TEST_SUPPORT_H
#define KILN_TEST_SUPPORT_H

#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "harness/guarded.h"

#define ASSERT_OK(call) ASSERT_EQ(call, KILN_OK) << kiln_last_error()

// The call fails with `status`, and its message holds `words`.
inline testing::AssertionResult Refused(kiln_status got, const char* words,
                                        kiln_status status = KILN_INVALID_ARGUMENT) {
  if (got == status && std::strstr(kiln_last_error(), words)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << got << ", last error: " << kiln_last_error();
}

#ifdef FE_UPWARD
constexpr int kOtherRounding = FE_UPWARD;
#else  // WebAssembly has only one
constexpr int kOtherRounding = FE_TONEAREST;
#endif

using Table = std::shared_ptr<kiln_table>;

inline Table MakeTable(const kiln_table_options& options) {
  kiln_table* table = nullptr;
  EXPECT_EQ(kiln_table_create(&options, &table), KILN_OK) << kiln_last_error();
  return {table, kiln_table_destroy};
}

// A table whose profile has these lines, in a section for the CPU and the base level of `like`.
inline Table TableWithProfile(const kiln_table* like, const std::string& lines,
                              const char* disable = nullptr) {
  const kiln_table_info* info = kiln_table_describe(like);
  const std::string path =
      testing::TempDir() + "kiln_profile_" + std::to_string(std::random_device()());
  std::FILE* file = std::fopen(path.c_str(), "w");  // WASI has no streams for files
  EXPECT_NE(file, nullptr) << path;
  if (file == nullptr) return nullptr;
  std::fprintf(file, "kiln-profile 1\n[%s / %s]\n%s", info->cpu.name, info->isa, lines.c_str());
  std::fclose(file);
  const kiln_table_config config = {sizeof config, info->isa, disable, path.c_str()};
  kiln_table* table = nullptr;
  EXPECT_EQ(kiln_table_create_from(&config, &table), KILN_OK) << kiln_last_error();
  std::remove(path.c_str());
  return {table, kiln_table_destroy};
}

// No AMX kernel is a default, so this pins them all.
inline std::string AmxPins() {
  std::string pins;
  for (size_t i = 0; const kiln_kernel* kernel = kiln_kernel_at(i); i++) {
    if (std::strcmp(kernel->isa, "amx") == 0) pins += std::string(kernel->name) + ",";
  }
  return pins;
}

// Runs a test once under each ISA ceiling, and once on AMX. Instantiate it with
// FOR_EACH_CEILING(Suite).
class CeilingTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::strcmp(GetParam(), "amx") == 0) {
      if (!kiln_table_request_tiles(MakeTable({}).get()))
        GTEST_SKIP() << "there are no tiles to use";
      table_ = MakeTable({.pins = AmxPins().c_str()});
      return;
    }
    table_ = MakeTable({.max_isa = GetParam()});
    if (std::strcmp(kiln_table_describe(table())->isa, GetParam()) != 0) {
      GTEST_SKIP() << "this CPU or build lacks " << GetParam();
    }
  }
  const kiln_table* table() const { return table_.get(); }

 private:
  Table table_;
};

inline std::vector<const char*> Isas() {
  std::vector<const char*> isas;
  while (const char* isa = kiln_isa_at(isas.size())) isas.push_back(isa);
  return isas;
}

inline std::vector<const char*> Ceilings() {
  std::vector<const char*> ceilings = Isas();
  if (!AmxPins().empty()) ceilings.push_back("amx");
  return ceilings;
}

#define FOR_EACH_CEILING(Suite)                                       \
  INSTANTIATE_TEST_SUITE_P(Isa, Suite, testing::ValuesIn(Ceilings()), \
                           [](const auto& test) { return test.param; })

// How many random cases to draw. Emulators and sanitizers are slow, so their suites ask for fewer.
inline size_t Draws(size_t count) {
  return std::getenv("KILN_SMALL_SAMPLES") ? (count + 5) / 6 : count;
}

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}
  size_t Between(size_t low, size_t high) { return low + engine_() % (high - low + 1); }
  bool OneIn(size_t count) { return Between(1, count) == 1; }
  float Float() { return static_cast<float>(engine_() >> 8) * 0x1p-23f - 1.0f; }

  // A float from -1 to 1, or any value of an integer type.
  template <typename T>
  T Element() {
    static_assert(std::is_arithmetic_v<T>);
    if constexpr (std::is_floating_point_v<T>) return Float();
    uint64_t bits = engine_();
    if constexpr (sizeof(T) > 4) bits = bits << 32 | engine_();
    return static_cast<T>(bits);
  }

 private:
  std::mt19937 engine_;
};

// An array that starts or ends at an unmapped page.
template <typename T>
class Guarded {
 public:
  Guarded(size_t count, bool at_end)
      : count_(count),
        data_(static_cast<T*>(kiln_guarded_take(&memory_, count * sizeof(T), at_end))) {}
  // Random elements, on a random side.
  Guarded(size_t count, Random& random) : Guarded(count, random.OneIn(2)) {
    for (T& value : *this) value = random.Element<T>();
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { kiln_guarded_release(&memory_); }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + count_; }
  size_t size() const { return count_; }
  T& operator[](size_t index) const { return data_[index]; }
  std::vector<T> Copy() const { return {begin(), end()}; }

 private:
  kiln_guarded memory_{};
  size_t count_;
  T* data_;
};

// Claims `count` threads but runs the tasks serially, last first, as kiln_threads allows.
inline kiln_threads BackwardThreads(size_t count) {
  return {count, nullptr, [](void*, void (*task)(void*, size_t), void* context, size_t tasks) {
            while (tasks-- > 0) task(context, tasks);
          }};
}

// max |got - expected| / max |expected|; infinite if any of `got` is not finite.
inline double RelativeError(const float* got, const std::vector<double>& expected) {
  double error = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); i++) {
    if (!std::isfinite(got[i])) return INFINITY;
    error = std::max(error, std::fabs(got[i] - expected[i]));
    largest = std::max(largest, std::fabs(expected[i]));
  }
  return error == 0 ? 0 : error / largest;
}

// The same bits in every element, which is how integers are compared. Nothing to compare fails too.
template <typename T>
testing::AssertionResult HoldsExactly(const T* got, const std::vector<T>& expected) {
  if (expected.empty()) return testing::AssertionFailure() << "nothing is expected";
  for (size_t i = 0; i < expected.size(); i++) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): bits count
    if (std::memcmp(&got[i], &expected[i], sizeof(T)) == 0) continue;
    return testing::AssertionFailure()
           << "[" << i << "] is " << +got[i] << ", not " << +expected[i];
  }
  return testing::AssertionSuccess();
}

#endif  // KILN_TEST_SUPPORT_H
