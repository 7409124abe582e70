// Memory that runs out, and cpuinfo that fails. The linker sends the library's calls here (--wrap).
#include <unistd.h>

#include <fstream>

#include "conv_methods.h"
#include "fresh_process.h"
#include "mixed.h"

namespace {

bool cpuinfo_fails = false;

struct {
  bool watched;
  size_t requests, failing_request;  // counted from 1
  ptrdiff_t blocks;                  // taken and not yet freed
} heap;

template <typename Allocate>
void* Watched(Allocate allocate) {
  if (!heap.watched) return allocate();
  if (++heap.requests == heap.failing_request) return nullptr;
  heap.blocks++;
  return allocate();
}

}  // namespace

extern "C" {
void* __real_aligned_alloc(size_t, size_t);
void* __real_calloc(size_t, size_t);
void* __real_malloc(size_t);
void __real_free(void*);
bool __real_cpuinfo_initialize() __attribute__((weak));

void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return Watched([=] { return __real_aligned_alloc(alignment, bytes); });
}
void* __wrap_calloc(size_t count, size_t bytes) {
  return Watched([=] { return __real_calloc(count, bytes); });
}
void* __wrap_malloc(size_t bytes) {
  return Watched([=] { return __real_malloc(bytes); });
}
void __wrap_free(void* block) {
  heap.blocks -= heap.watched && block != nullptr;
  __real_free(block);
}
bool __wrap_cpuinfo_initialize() { return !cpuinfo_fails && __real_cpuinfo_initialize(); }
}

namespace {

// Fails each allocation of `attempt` in turn, and returns how many it makes.
template <typename Attempt>
size_t FailEachAllocation(Attempt attempt) {
  for (size_t failing = 1;; failing++) {
    heap = {true, 0, failing, 0};
    const kiln_status status = attempt();
    heap.watched = false;
    EXPECT_EQ(heap.blocks, 0) << "with allocation " << failing << " failing";
    if (heap.requests < failing) {
      EXPECT_EQ(status, KILN_OK) << kiln_last_error();
      return heap.requests;
    }
    EXPECT_TRUE(Refused(status, "memory", KILN_OUT_OF_MEMORY)) << "allocation " << failing;
  }
}

// Creates an object and destroys it. A failure must leave NULL in place of what the handle held.
template <typename Object, typename... Arguments>
size_t FailEachAllocation(auto create, void (*destroy)(Object*), Arguments... arguments) {
  return FailEachAllocation([&] {
    auto* object = reinterpret_cast<Object*>(&heap);
    const kiln_status status = create(arguments..., &object);
    EXPECT_EQ(object != nullptr, status == KILN_OK);
    destroy(object);
    return status;
  });
}

class Memory : public testing::Test {
 protected:
  Table table_ = MakeTable({});
  std::vector<float> input_ = std::vector<float>(1 << 17, 1);
  std::vector<float> output_ = std::vector<float>(1 << 17, 7);
  kiln_threads threads_ = BackwardThreads(3);
};

TEST_F(Memory, RunsOutWhileATableIsMade) {
  const std::string path = testing::TempDir() + "kiln_faults_" + std::to_string(getpid());
  const kiln_table_info* info = kiln_table_describe(table_.get());
  std::ofstream profile(path);
  profile << "kiln-profile 1\n[" << info->cpu.name << " / " << info->isa << "]\n";
  for (int size = 1; size <= 40; size++) {  // enough for the list of layers to grow
    profile << "conv2d nhwc input=9x" << size << " channels=8x8 groups=1 kernel=1x1 stride=1x1 "
            << "dilation=1x1 pad=0,0,0,0 -> direct\n";
  }
  profile.close();
  const kiln_table_options options = {.profile = path.c_str(), .pins = "f32_scale_nchw__scalar_2"};
  EXPECT_GT(FailEachAllocation(kiln_table_create, kiln_table_destroy, &options), 6u);
  std::remove(path.c_str());
}

TEST_F(Memory, RunsOutWhileALayerIsMade) {
  for (kiln_f32_conv2d_desc desc : EveryMethod()) {
    desc.weights = input_.data();
    EXPECT_GT(
        FailEachAllocation(kiln_f32_conv2d_create, kiln_f32_conv2d_destroy, table_.get(), &desc),
        1u);
  }
  const kiln_f32_fully_connected_desc desc = {1, 30, 20, input_.data()};
  EXPECT_GT(FailEachAllocation(kiln_f32_fully_connected_create, kiln_f32_fully_connected_destroy,
                               table_.get(), &desc),
            1u);
}

TEST_F(Memory, IsTakenByATransposedConvolutionOnlyWhileItIsMade) {
  for (const size_t outputs : {1, 12}) {  // scattered, and in phases
    const kiln_activation silu = {KILN_SILU};
    kiln_f32_conv_desc desc = {.size = sizeof desc,
                               .input_channels = 8,
                               .output_channels = outputs,
                               .window = {3, 3, 2, 2},
                               .transposed = true,
                               .weights = input_.data(),
                               .activations = {1, &silu}};
    EXPECT_EQ(FailEachAllocation(kiln_f32_conv_create, kiln_f32_conv_destroy, table_.get(), &desc),
              5u);
    kiln_f32_conv* conv = nullptr;
    ASSERT_OK(kiln_f32_conv_create(table_.get(), &desc, &conv));
    desc.weights = nullptr;
    desc.weights_of = conv;
    EXPECT_EQ(FailEachAllocation(kiln_f32_conv_create, kiln_f32_conv_destroy, table_.get(), &desc),
              3u);
    kiln_f32_conv_args args = {sizeof args, 1, 9, 9, input_.data(), nullptr, output_.data()};
    ASSERT_OK(kiln_f32_conv_workspace_size(conv, &args, &args.workspace_size));
    std::vector<char> workspace(args.workspace_size);
    args.workspace = workspace.data();
    EXPECT_EQ(FailEachAllocation([&] { return kiln_f32_conv_run(conv, &args); }), 0u);
    kiln_f32_conv_destroy(conv);
  }
}

TEST_F(Memory, IsTakenByAConvolutionOnlyIfItHasNoWorkspace) {
  for (kiln_f32_conv2d_desc desc : EveryMethod()) {
    desc.weights = input_.data();
    const Conv conv = MakeConv(table_.get(), desc);
    kiln_f32_conv2d_args args = {1,       desc.height,   desc.width, input_.data(),
                                 nullptr, output_.data()};
    args.threads = &threads_;
    ASSERT_OK(kiln_f32_conv2d_workspace_size(conv.get(), &args, &args.workspace_size));
    const auto run = [&] {
      output_[0] = NAN;
      const kiln_status status = kiln_f32_conv2d_run(conv.get(), &args);
      EXPECT_EQ(std::isnan(output_[0]), status != KILN_OK);
      return status;
    };
    EXPECT_EQ(FailEachAllocation(run), args.workspace_size != 0 ? 1u : 0u);
    std::vector<char> workspace(args.workspace_size);
    args.workspace = workspace.data();
    EXPECT_EQ(FailEachAllocation(run), 0u);
  }
}

TEST_F(Memory, IsTakenByAChainOnlyIfItHasNoWorkspace) {
  kiln_f32_conv_desc desc = {
      .size = sizeof desc, .input_channels = 2, .output_channels = 64, .weights = input_.data()};
  kiln_f32_conv* layers[3] = {};
  ASSERT_OK(kiln_f32_conv_create(table_.get(), &desc, &layers[0]));
  std::swap(desc.input_channels, desc.output_channels);
  ASSERT_OK(kiln_f32_conv_create(table_.get(), &desc, &layers[1]));
  for (const size_t height : {4, 400}) {  // one by one, and in strips
    kiln_f32_conv_args args = {sizeof args, 1, height, 50, input_.data(), nullptr, output_.data()};
    ASSERT_OK(kiln_f32_conv_chain_workspace_size(layers, &args, &args.workspace_size));
    const auto run = [&] { return kiln_f32_conv_chain_run(layers, &args); };
    EXPECT_EQ(FailEachAllocation(run), 1u);
    std::vector<char> workspace(args.workspace_size);
    args.workspace = workspace.data();
    EXPECT_EQ(FailEachAllocation(run), 0u);
  }
  for (kiln_f32_conv* layer : layers) kiln_f32_conv_destroy(layer);
}

TEST_F(Memory, IsTakenByAMatrixProductOnlyIfItHasNoWorkspace) {
  const size_t sizes[] = {100, 100};
  kiln_f32_matmul_args args = {sizeof args, input_.data(), input_.data(), {2, sizes}, {2, sizes}};
  args.output = output_.data();
  args.threads = &threads_;
  ASSERT_OK(kiln_f32_matmul_workspace_size(table_.get(), &args, &args.workspace_size));
  const auto run = [&] { return kiln_f32_matmul(table_.get(), &args); };
  EXPECT_EQ(FailEachAllocation(run), 1u);
  std::vector<char> workspace(args.workspace_size);
  args.workspace = workspace.data();
  EXPECT_EQ(FailEachAllocation(run), 0u);
}

TEST_F(Memory, IsTakenByALinearLayerOnlyInBf16AndWithoutAWorkspace) {
  SKIP_WITHOUT_HALVES();
  const std::vector<uint16_t> weights(size_t{100} * 100);
  const kiln_f32_linear_desc desc = {sizeof desc, 0, 100, 100};
  const kiln_f32_linear_args args = {sizeof args, 100, input_.data(), nullptr, output_.data()};
  for (const kiln_precision precision : {KILN_PRECISION_F32, KILN_PRECISION_BF16}) {
    const kiln_mixed mixed = {sizeof mixed, precision, KILN_F16, weights.data()};
    kiln_f32_linear* layer = nullptr;
    ASSERT_OK(kiln_f32_linear_create_mixed(TableInBf16().get(), &desc, &mixed, &layer));
    EXPECT_EQ(FailEachAllocation([&] { return kiln_f32_linear_run(layer, &args); }),
              precision == KILN_PRECISION_BF16 ? 1u : 0u);
    size_t bytes = 0;
    ASSERT_OK(kiln_f32_linear_workspace_size(layer, &args, &bytes));
    std::vector<char> workspace(bytes);
    EXPECT_EQ(FailEachAllocation(
                  [&] { return kiln_f32_linear_run_with(layer, &args, workspace.data(), bytes); }),
              0u);
    kiln_f32_linear_destroy(layer);
  }
}

TEST_F(Memory, IsNeverTakenByTheOtherOperators) {
  const kiln_table* table = table_.get();
  const float* in = input_.data();
  float* out = output_.data();
  const auto* pixels = reinterpret_cast<const uint8_t*>(in);
  const auto allocations = [&](auto run, auto* handle, auto args) {
    args.output = out;
    args.threads = &threads_;
    return FailEachAllocation([&] { return run(handle, &args); });
  };
  EXPECT_EQ(allocations(kiln_f32_scale, table, kiln_f32_scale_args{9000, 7, 1, in, in, in}), 0u);
  EXPECT_EQ(
      allocations(kiln_f32_transpose, table, kiln_f32_transpose_args{KILN_NHWC, 2, 9, 50, 50, in}),
      0u);
  EXPECT_EQ(allocations(kiln_f32_image_to_tensor, table,
                        kiln_f32_image_to_tensor_args{pixels, 200, 100, 0, KILN_BGR}),
            0u);
  const kiln_f32_fully_connected_desc desc = {1, 300, 200, in};
  kiln_f32_fully_connected* layer = nullptr;
  ASSERT_OK(kiln_f32_fully_connected_create(table, &desc, &layer));
  EXPECT_EQ(allocations(kiln_f32_fully_connected_run, layer, kiln_f32_fully_connected_args{9, in}),
            0u);
  kiln_f32_fully_connected_destroy(layer);
}

TEST(DefaultTable, IsMadeLaterIfMemoryRanOutAtFirstUse) {
  InFreshProcess([] {
    const kiln_table* table = nullptr;
    heap = {true, 0, 2, 0};
    const kiln_status status = kiln_table_default(&table);
    heap.watched = false;
    EXPECT_TRUE(Refused(status, "the table", KILN_OUT_OF_MEMORY));
    EXPECT_EQ(heap.blocks, 0);
    ASSERT_OK(kiln_table_default(&table));
  });
}

// In a fresh process cpuinfo has really not started, so any of its getters would abort.
TEST(Cpuinfo, FailingChangesNeitherTheIsaNorTheResults) {
  InFreshProcess([] {
    cpuinfo_fails = true;
    const kiln_table_info* info = kiln_table_describe(nullptr);
    ASSERT_NE(info, nullptr) << kiln_last_error();
    EXPECT_FALSE(info->cpu.detected);
    EXPECT_TRUE(info->cpu.l1_bytes != 0 && info->cpu.l2_bytes != 0);
    Random random(1);
    const ConvCase test(Layer(16, 16, 13, 3), 1, 13, 13, random);
    const std::vector<float> got = test.Run(MakeConv(nullptr, test.desc), {});
    EXPECT_LE(RelativeError(got.data(), test.Answer({})), 5e-5);
    cpuinfo_fails = false;
    EXPECT_STREQ(info->isa, kiln_table_describe(MakeTable({}).get())->isa);
  });
}

}  // namespace
