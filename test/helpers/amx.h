// What the tests of AMX share. They run on a CPU that has it, or else on test/amx_model.
#ifndef KILN_TEST_AMX_H
#define KILN_TEST_AMX_H

#include "support.h"

constexpr char kTilesRefused[] = "this process lacks amx: the system refuses the tiles";

// It does not ask for the tiles.
class AmxTest : public testing::Test {
 protected:
  void SetUp() override {
    if (AmxPins().empty() || !kiln_isa_supported("amx"))
      GTEST_SKIP() << "this CPU or build lacks amx";
  }
};

inline Table PinnedToAmx() { return MakeTable({.pins = AmxPins().c_str()}); }

inline std::vector<const kiln_kernel*> AmxKernels() {
  std::vector<const kiln_kernel*> kernels;
  for (size_t i = 0; const kiln_kernel* kernel = kiln_kernel_at(i); i++) {
    if (std::strcmp(kernel->isa, "amx") == 0) kernels.push_back(kernel);
  }
  return kernels;
}

// A linear layer whose weights are [output][input].
class Product {
 public:
  Product(const kiln_table* table, size_t planned_rows, size_t inputs,
          const std::vector<float>& weights, kiln_precision precision = KILN_PRECISION_F32)
      : inputs_(inputs), outputs_(weights.size() / inputs) {
    const kiln_f32_linear_desc desc = {sizeof desc, planned_rows, inputs_, outputs_,
                                       weights.data()};
    const kiln_mixed mixed = {sizeof mixed, precision};
    kiln_f32_linear* made = nullptr;
    EXPECT_EQ(kiln_f32_linear_create_mixed(table, &desc, &mixed, &made), KILN_OK)
        << kiln_last_error();
    layer_ = {made, kiln_f32_linear_destroy};
  }

  std::string isa() const { return kiln_f32_linear_plan(layer_.get())->kernels[0]->isa; }
  std::string method() const { return kiln_f32_linear_plan(layer_.get())->method; }

  // Both tensors end at an unmapped page.
  std::vector<float> Run(const std::vector<float>& rows, size_t thread_count = 1) const {
    const Guarded<float> input(rows.size(), true), output(rows.size() / inputs_ * outputs_, true);
    std::ranges::copy(rows, input.begin());
    const kiln_threads threads = BackwardThreads(thread_count);
    kiln_f32_linear_args args = {sizeof args, rows.size() / inputs_, input.data(), nullptr,
                                 output.data()};
    args.threads = &threads;
    EXPECT_EQ(kiln_f32_linear_run(layer_.get(), &args), KILN_OK) << kiln_last_error();
    return output.Copy();
  }

 private:
  size_t inputs_, outputs_;
  std::shared_ptr<kiln_f32_linear> layer_;
};

// Runs a layer of ones, checks its sums, and gives the ISA that its plan names.
inline std::string IsaOfALayer(const kiln_table* table, size_t rows = 48, size_t channels = 128) {
  const Product layer(table, rows, channels, std::vector<float>(channels * channels, 1));
  EXPECT_TRUE(HoldsExactly(layer.Run(std::vector<float>(rows * channels, 1)).data(),
                           std::vector<float>(rows * channels, float(channels))));
  return layer.isa();
}

// Why a table does not use AMX; empty if it does.
inline std::string ObstacleToAmx(const kiln_table* table) {
  const kiln_feature_state* feature;
  for (size_t i = 0; std::strcmp((feature = kiln_table_feature_at(table, i))->name, "amx") != 0;)
    i++;
  return feature->obstacle != nullptr ? feature->obstacle : "";
}

#endif  // KILN_TEST_AMX_H
