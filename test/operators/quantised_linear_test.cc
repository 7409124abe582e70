// kiln_f32_quantised_linear. test/judge has more of its arithmetic.
#include "refusal.h"

namespace {

using Desc = kiln_f32_quantised_linear_desc;
using Args = kiln_f32_quantised_linear_args;
using Layer = std::shared_ptr<kiln_f32_quantised_linear>;
using Floats = std::vector<float>;

// KILN_TYPES may have left the kernels out.
class WithIntegerKernels : public testing::Environment {
  void SetUp() override {
    if (kiln_select_i4_quantise_blocks(nullptr, 1, 1) == nullptr ||
        kiln_select_i8_find_range(nullptr, 1, 1) == nullptr) {
      GTEST_SKIP() << kiln_last_error();
    }
  }
};
const auto* const kEnvironment = testing::AddGlobalTestEnvironment(new WithIntegerKernels);

Layer Create(const kiln_table* table, const Desc& desc) {
  kiln_f32_quantised_linear* layer = nullptr;
  EXPECT_EQ(kiln_f32_quantised_linear_create(table, &desc, &layer), KILN_OK) << kiln_last_error();
  return {layer, kiln_f32_quantised_linear_destroy};
}

Floats Multiply(const kiln_table* table, const Desc& desc, const Floats& input) {
  const size_t rows = input.size() / desc.input_channels;
  Floats output(rows * desc.output_channels);
  const Args args = {sizeof args, rows, input.data(), nullptr, output.data()};
  EXPECT_EQ(kiln_f32_quantised_linear_run(Create(table, desc).get(), &args), KILN_OK);
  return output;
}

// A random layer, whose arrays all lie against unmapped pages.
struct Weights {
  Desc desc;
  bool nibbles;
  size_t k, n, blocks;
  Guarded<uint8_t> values, zero_points;
  Guarded<float> scales, bias;

  Weights(const Desc& form, Random& random)
      : desc(form),
        nibbles(form.format == KILN_WEIGHTS_U4),
        k(form.input_channels),
        n(form.output_channels),
        blocks(nibbles ? (k + form.block_size - 1) / form.block_size : 1),
        values(nibbles ? n * blocks * form.block_size / 2 : n * k, random),
        zero_points(nibbles || form.zero_point_per_channel ? n * ((blocks + 1) / 2) : 1, random),
        scales(nibbles || form.scale_per_channel ? n * blocks : 1, random),
        bias(n, random) {
    for (float& scale : scales) scale /= (nibbles ? 8.0f : 128.0f) * std::sqrt(float(k));
    desc.weights = values.data(), desc.scales = scales.data(), desc.bias = bias.data();
    desc.zero_points = random.OneIn(2) ? zero_points.data() : nullptr;
  }

  double At(size_t i, size_t column) const {
    if (nibbles) {
      const size_t block = i / desc.block_size;
      const int value = values[(column * blocks * desc.block_size + i) / 2] >> (i % 2 * 4) & 15;
      const int pair =
          desc.zero_points ? zero_points[column * ((blocks + 1) / 2) + block / 2] : 0x88;
      return (value - (pair >> (block % 2 * 4) & 15)) * double(scales[column * blocks + block]);
    }
    const auto number = [&](uint8_t byte) {
      return desc.format == KILN_WEIGHTS_I8 && byte > 127 ? byte - 256 : byte;
    };
    const int zero = desc.zero_points ? number(zero_points[column % zero_points.size()]) : 0;
    const int value = number(values[desc.inputs_first ? i * n + column : column * k + i]);
    return (value - zero) * double(scales[column % scales.size()]);
  }
};

// One in four has a size that is cut into bands, blocks or shares.
Desc RandomForm(Random& random, size_t* rows) {
  static const size_t most[][3] = {{14, 300, 80}, {320, 120, 9}, {40, 20, 2100}, {3, 700, 150}};
  const size_t* mkn = most[random.OneIn(4) ? random.Between(1, 3) : 0];
  const auto size = [&](size_t limit) {
    return random.Between(limit > 300 ? limit / 2 : 1, limit);
  };
  *rows = size(mkn[0]);
  Desc form = {sizeof form, size(mkn[1]), size(mkn[2])};
  form.input_scaling = static_cast<kiln_input_scaling>(random.Between(0, 3));
  if (form.input_scaling <= KILN_INPUT_PER_BLOCK) {
    form.format = KILN_WEIGHTS_U4, form.block_size = size_t{16} << random.Between(0, 4);
    return form;
  }
  form.format = random.OneIn(2) ? KILN_WEIGHTS_I8 : KILN_WEIGHTS_U8;
  form.inputs_first = random.OneIn(2);
  form.scale_per_channel = random.OneIn(2), form.zero_point_per_channel = random.OneIn(2);
  return form;
}

// Multiples of 1/64 that span the bytes in each block, and so are quantised without loss.
void MakeExact(float* row, const Desc& form, Random& random) {
  const size_t k = form.input_channels, block = form.block_size != 0 ? form.block_size : k;
  const float lowest = form.block_size != 0 ? -127 : k > 1 ? -100 : 0;
  const float highest = form.block_size != 0 ? 127 : lowest + 255;
  for (size_t i = 0; i < k; i++) {
    const float any = lowest + float(random.Between(0, 254));
    row[i] = (i % block == 0 ? highest : i == 1 ? lowest : any) / 64;
  }
}

void RunWithWorkspace(const Layer& layer, Args args, Random& random) {
  ASSERT_OK(kiln_f32_quantised_linear_workspace_size(layer.get(), &args, &args.workspace_size));
  const Guarded<uint8_t> workspace(std::max<size_t>(args.workspace_size, 1), random);
  args.workspace = workspace.data();
  ASSERT_OK(kiln_f32_quantised_linear_run(layer.get(), &args));
}

void ExpectRightInAnyCompany(const kiln_table* table, Random& random) {
  size_t m;
  Weights weights(RandomForm(random, &m), random);
  Desc& desc = weights.desc;
  const size_t k = weights.k, n = weights.n;
  const kiln_activation steps[] = {{KILN_CLAMP, -1, 2}, {KILN_LEAKY_RELU, 0.25f}};
  desc.activations = {random.Between(0, 2), steps}, desc.residual_last = random.OneIn(3);
  const size_t input_stride = k + random.Between(0, 2), stride = n + random.Between(0, 1);
  const bool in_place = !desc.residual_last && random.OneIn(3);
  const size_t residual_stride = in_place ? stride : n + random.Between(0, 1);
  const Guarded<float> input((m - 1) * input_stride + k, random);
  const Guarded<float> output((m - 1) * stride + n, random);
  const Guarded<float> residual((m - 1) * residual_stride + n, random);
  for (size_t row = 0; row < m; row++) MakeExact(&input[row * input_stride], desc, random);
  const float* added = in_place ? output.data() : random.OneIn(3) ? nullptr : residual.data();

  const Floats before = output.Copy();
  std::vector<double> expected(before.begin(), before.end()), column(k);
  for (size_t j = 0; j < n; j++) {
    for (size_t i = 0; i < k; i++) column[i] = weights.At(i, j);
    for (size_t row = 0; row < m; row++) {
      const double term = added != nullptr ? added[row * residual_stride + j] : 0;
      double x = weights.bias[j] + (desc.residual_last ? 0 : term);
      for (size_t i = 0; i < k; i++) x += input[row * input_stride + i] * column[i];
      if (desc.activations.count > 0) x = std::clamp(x, -1.0, 2.0);
      if (desc.activations.count > 1 && x < 0) x /= 4;
      expected[row * stride + j] = x + (desc.residual_last ? term : 0);
    }
  }
  const Layer layer = Create(table, desc);
  Args args = {sizeof args,     m,     input.data(), added, output.data(), input_stride,
               residual_stride, stride};
  ASSERT_OK(kiln_f32_quantised_linear_run(layer.get(), &args));
  EXPECT_LT(RelativeError(output.data(), expected), 5e-6);

  const Floats whole = output.Copy();
  const kiln_threads threads = BackwardThreads(random.Between(2, 7));
  args.threads = &threads;
  std::copy(before.begin(), before.end(), output.begin());
  RunWithWorkspace(layer, args, random);
  EXPECT_TRUE(HoldsExactly(output.data(), whole)) << "on threads";

  const size_t row = random.Between(0, m - 1);
  std::copy_n(&before[row * stride], n, &output[row * stride]);
  args.rows = 1, args.input += row * input_stride, args.output += row * stride;
  if (added != nullptr) args.residual += row * residual_stride;
  RunWithWorkspace(layer, args, random);
  EXPECT_TRUE(HoldsExactly(output.data(), whole)) << "row " << row << " alone";
}

class QuantisedLinear : public CeilingTest {};
FOR_EACH_CEILING(QuantisedLinear);

TEST_P(QuantisedLinear, IsRightAndNeitherThreadsNorOtherRowsChangeABit) {
  for (uint32_t seed = 0; seed < Draws(60); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    ExpectRightInAnyCompany(table(), random);
  }
}

const float kOne = 1;

Desc OfBytes(size_t k, const int8_t* weights, kiln_input_scaling scaling) {
  return {sizeof(Desc), k, 1, KILN_WEIGHTS_I8, scaling, weights, &kOne};
}

// Weights of 1.
Desc OfNibbles(size_t k, kiln_input_scaling scaling) {
  static const std::vector<uint8_t> nines(8, 0x99);
  return {sizeof(Desc), k, 1, KILN_WEIGHTS_U4, scaling, nines.data(), &kOne, nullptr, 16};
}

TEST_P(QuantisedLinear, ARowHasItsOwnScale) {
  const int8_t one = 1;
  const float two = 2;
  for (Desc desc : {OfBytes(1, &one, KILN_INPUT_PER_ROW), OfNibbles(1, KILN_INPUT_PER_BLOCK)}) {
    const Floats got = Multiply(table(), desc, {0.01f, 1000, NAN, INFINITY, -3});
    EXPECT_FLOAT_EQ(got[0], 0.01f);
    EXPECT_FLOAT_EQ(got[1], 1000);
    EXPECT_TRUE(std::isnan(got[2]) && std::isnan(got[3]));
    EXPECT_FLOAT_EQ(got[4], -3);
    desc.bias = &two;
    EXPECT_EQ(Multiply(table(), desc, {0, 1e-44f}), (Floats{2, 2}));
  }
}

TEST_P(QuantisedLinear, ATensorHasOneScaleWhateverThreadFindsItsEnds) {
  const size_t rows = 100, k = 700;
  const std::vector<int8_t> ones(k, 1);
  const Layer layer = Create(table(), OfBytes(k, ones.data(), KILN_INPUT_PER_TENSOR));
  Floats input(rows * k), output(rows);
  input.front() = -55, input[k] = 0.4f, input[2 * k] = 2.5f, input.back() = 200;
  const kiln_threads threads = BackwardThreads(3);
  Args args = {sizeof args, rows, input.data(), nullptr, output.data()};
  args.threads = &threads;
  ASSERT_OK(kiln_f32_quantised_linear_run(layer.get(), &args));
  EXPECT_TRUE(HoldsExactly(output.data(), {-55, 0, 2}));
  EXPECT_EQ(output.back(), 200);
  input[3 * k] = NAN;
  ASSERT_OK(kiln_f32_quantised_linear_run(layer.get(), &args));
  EXPECT_TRUE(std::isnan(output.front()) && std::isnan(output.back()));
}

TEST_P(QuantisedLinear, NoSumSaturatesAndAScaleMayBeZero) {
  const int8_t weights[] = {120, 110, 0};
  Desc desc = OfBytes(3, weights, KILN_INPUT_PER_ROW);
  EXPECT_EQ(Multiply(table(), desc, {250, 240, 255}), Floats{56400});
  const float zero = 0, bias = 1.5f;
  desc.scales = &zero, desc.bias = &bias;
  EXPECT_EQ(Multiply(table(), desc, {250, 240, 255}), Floats{1.5f});
}

TEST(QuantisedLinearWeights, OutliveTheLayerThatPackedThem) {
  Desc desc = OfNibbles(2, KILN_INPUT_FLOAT);
  Layer first = Create(nullptr, desc);
  desc.weights = nullptr, desc.scales = nullptr, desc.weights_of = first.get(), desc.bias = &kOne;
  const Layer second = Create(nullptr, desc);
  first.reset();
  desc.weights_of = second.get();
  EXPECT_EQ(Multiply(nullptr, desc, {3, 4}), Floats{8});
}

kiln_status TryToCreate(const Desc& desc) {
  kiln_f32_quantised_linear* layer = nullptr;
  const kiln_status status = kiln_f32_quantised_linear_create(nullptr, &desc, &layer);
  EXPECT_EQ(layer != nullptr, status == KILN_OK);
  kiln_f32_quantised_linear_destroy(layer);
  return status;
}

// `change` alters a copy of `good` named `desc`.
#define EXPECT_NOT_CREATED(change, words) \
  (desc = good, (void)(change), ExpectRefused(TryToCreate(desc), words, #change))

TEST(QuantisedLinearRefusals, OfADescriptorNameTheCause) {
  Desc good = OfNibbles(16, KILN_INPUT_PER_BLOCK), desc;
  const Layer other = Create(nullptr, good);
  const float infinite = INFINITY;
  for (const size_t block : {0, 8, 48, 512}) {
    EXPECT_NOT_CREATED(desc.block_size = block, ("block_size is " + std::to_string(block)).c_str());
  }
  EXPECT_NOT_CREATED(desc.size = 8, "size");
  EXPECT_NOT_CREATED(desc.input_channels = 0, "input_channels is 0");
  EXPECT_NOT_CREATED(desc.output_channels = SIZE_MAX, "output_channels");
  EXPECT_NOT_CREATED(SetEnum(desc.format, 3), "format is 3");
  EXPECT_NOT_CREATED(desc.input_scaling = KILN_INPUT_PER_ROW, "input_scaling is 2");
  EXPECT_NOT_CREATED(desc.inputs_first = true, "inputs_first");
  EXPECT_NOT_CREATED(desc.weights = nullptr, "weights is NULL");
  EXPECT_NOT_CREATED(desc.scales = nullptr, "scales is NULL");
  EXPECT_NOT_CREATED(desc.scales = &infinite, "scales[0] is inf");
  EXPECT_NOT_CREATED(desc.activations.count = 1, "activations");
  EXPECT_NOT_CREATED(desc.weights_of = other.get(), "both set");
  good.weights = nullptr, good.weights_of = other.get();
  EXPECT_NOT_CREATED(desc.output_channels = 2, "another output_channels");
  EXPECT_NOT_CREATED(desc.input_scaling = KILN_INPUT_FLOAT, "another input_scaling");

  const std::vector<int8_t> largest(70000, 127), least(70000, -127);
  good = OfBytes(66000, largest.data(), KILN_INPUT_PER_ROW);
  EXPECT_FLOAT_EQ(Multiply(nullptr, good, Floats(66000, 255))[0], 66000.0f * 255 * 127);
  EXPECT_NOT_CREATED(desc.input_channels = 70000, "every sum must fit in int32");
  EXPECT_NOT_CREATED((desc.input_channels = 70000, desc.weights = least.data()), "int32");
  EXPECT_NOT_CREATED(desc.block_size = 32, "block_size is 32");
  EXPECT_NOT_CREATED(desc.input_scaling = KILN_INPUT_FLOAT, "input_scaling is 0");
  EXPECT_NOT_CREATED(desc.weights = nullptr, "weights is NULL");
  EXPECT_NOT_CREATED(desc.scales = &infinite, "scales[0] is inf");
}

TEST(QuantisedLinearRefusals, OfARunNameTheCauseAndWriteNothing) {
  static const kiln_f32_quantised_linear* shared;
  Desc desc = OfNibbles(2, KILN_INPUT_PER_BLOCK);
  desc.residual_last = true;
  const Layer layer = Create(nullptr, desc);
  shared = layer.get();
  float input[1024] = {}, output[] = {5, 6};
  Trial<Args> args([](auto, const Args* own) { return kiln_f32_quantised_linear_run(shared, own); },
                   {sizeof(Args), 2, input, nullptr, output});
  EXPECT_REFUSED(args.size = 8, "size");
  EXPECT_REFUSED(args.input = nullptr, "input is NULL");
  EXPECT_REFUSED(args.output = nullptr, "output is NULL");
  EXPECT_REFUSED(args.rows = SIZE_MAX / 2, "rows");
  EXPECT_REFUSED(args.input_stride = 1, "input");
  EXPECT_REFUSED(args.output = input + 1, "overlap");
  EXPECT_REFUSED(args.residual = output, "residual_last");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  EXPECT_REFUSED((args.workspace = input + 8, args.workspace_size = 8), "workspace_size is 8");
  EXPECT_REFUSED((args.workspace = input, args.workspace_size = sizeof input), "overlap");
  EXPECT_TRUE(Refused(kiln_f32_quantised_linear_run(nullptr, &args), "layer is NULL"));
  args.rows = 0, args.input = nullptr;
  EXPECT_EQ(args(), KILN_OK);
  EXPECT_TRUE(HoldsExactly(output, {5, 6}));
}

}  // namespace
