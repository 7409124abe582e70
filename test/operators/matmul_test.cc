// kiln_f32_matmul, and through it the GEMM driver, the views and the structs that have a size.
#include <set>

#include "refusal.h"
#include "strided.h"

namespace {

// Most are small. One in three has a size that the driver cuts into blocks, or two such.
Sizes RandomMkn(Random& random) {
  static const Sizes large[] = {{500, 20, 20}, {9, 2100, 30},  {3, 2100, 30}, {12, 10, 2500},
                                {2, 9, 2500},  {500, 1030, 3}, {300, 40, 1},  {150, 8, 500},
                                {30, 600, 70}, {500, 3, 1200}};
  Sizes mkn = random.OneIn(4) ? large[random.Between(0, std::size(large) - 1)] : Sizes{30, 20, 70};
  for (size_t& size : mkn) size = random.Between(size > 100 ? size * 9 / 10 : 1, size);
  if (random.OneIn(20)) mkn[1] = 0;
  return mkn;
}

Sizes With(Sizes batch, size_t rows, size_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// The batch as one operand has it: some axes are broadcast, and the first may be left out.
Sizes Narrowed(Sizes batch, Random& random) {
  for (size_t& size : batch) size = random.OneIn(2) ? 1 : size;
  return {batch.begin() + (!batch.empty() && random.OneIn(3)), batch.end()};
}

struct Tensor : Arrangement {
  Guarded<float> memory;
  Tensor(const Arrangement& arrangement, Random& random)
      : Arrangement(arrangement), memory(extent, random) {}
  float* Data() const { return memory.data() + first; }
};

// One whose rows are contiguous, as those of an output or a residual must be.
Arrangement ByRows(const Sizes& sizes, Random& random, bool is_input) {
  for (;;) {
    Arrangement arrangement(sizes, random, is_input);
    if (arrangement.strides.back() == 1) return arrangement;
  }
}

Arrangement OfOperand(Sizes sizes, Random& random) {
  const size_t empty = size_t(std::find(sizes.begin(), sizes.end(), 0) - sizes.begin());
  if (empty == sizes.size()) return {sizes, random, true};
  sizes[empty] = 1;
  Arrangement arrangement(sizes, random, true);
  arrangement.sizes[empty] = 0;
  return arrangement;
}

double Activated(double x, kiln_activations activations) {
  for (size_t i = 0; i < activations.count; i++) {
    const kiln_activation step = activations.steps[i];
    x = step.op == KILN_TANH ? std::tanh(x) : std::clamp<double>(x, step.alpha, step.beta);
  }
  return x;
}

// All of the output's memory, gaps included, as it should be after a run.
std::vector<double> Expected(const kiln_f32_matmul_args& args, const Tensor& a, const Tensor& b,
                             const Tensor& residual, const Tensor& output, const Sizes& batch) {
  const size_t m = output.sizes.end()[-2], k = a.sizes.back(), n = output.sizes.back();
  std::vector<double> expected(output.memory.begin(), output.memory.end());
  const Sizes a_whole = With(batch, m, k), b_whole = With(batch, k, n);
  for (size_t index = 0; index < CountOf(output.sizes); index++) {
    const size_t row = index / n, column = index % n;
    double sum = args.bias ? args.bias[column] : 0;
    if (k != 0) {
      const float* x = &a.memory[a.Place(row * k, a_whole)];
      const float* y = &b.memory[b.Place(row / m * k * n + column, b_whole)];
      for (ptrdiff_t i = 0; i < ptrdiff_t(k); i++) {
        sum += double(x[i * a.strides.back()]) * y[i * b.strides.end()[-2]];
      }
    }
    const double added = args.residual ? residual.memory[residual.Place(index, output.sizes)] : 0;
    expected[output.Place(index, output.sizes)] = args.residual_last
                                                      ? Activated(sum, args.activations) + added
                                                      : Activated(sum + added, args.activations);
  }
  return expected;
}

void CheckRandomProduct(const kiln_table* table, Random& random) {
  static const kiln_activation steps[] = {{KILN_CLAMP, -2, 3}, {KILN_TANH}};
  const Sizes mkn = RandomMkn(random);
  Sizes batch(random.Between(0, CountOf(mkn) > 100000 ? 0 : 3));
  for (size_t& size : batch) size = random.Between(1, 3);
  const bool a_is_whole = random.OneIn(2);
  const Tensor a(
      OfOperand(With(a_is_whole ? batch : Narrowed(batch, random), mkn[0], mkn[1]), random),
      random);
  const Tensor b(
      OfOperand(With(a_is_whole ? Narrowed(batch, random) : batch, mkn[1], mkn[2]), random),
      random);
  const Tensor output(ByRows(With(batch, mkn[0], mkn[2]), random, false), random);
  const Tensor apart(ByRows(output.sizes, random, true), random);
  const Tensor& residual = random.OneIn(3) ? output : apart;
  const Guarded<float> bias(mkn[2], random);
  const size_t first_step = random.Between(0, 1);
  kiln_f32_matmul_args args = {
      .size = sizeof args,
      .a = a.Data(),
      .b = b.Data(),
      .a_shape = a.Shape(),
      .b_shape = b.Shape(),
      .bias = random.OneIn(2) ? bias.data() : nullptr,
      .residual = random.OneIn(3) ? nullptr : residual.Data(),
      .output = output.Data(),
      .residual_strides = residual.strides.data(),
      .output_strides = output.strides.data(),
      .activations = {random.Between(0, 2 - first_step), steps + first_step},
      .residual_last = &residual != &output && random.OneIn(2)};
  const std::vector<float> before = output.memory.Copy();
  const std::vector<double> expected = Expected(args, a, b, residual, output, batch);
  ASSERT_OK(kiln_f32_matmul(table, &args));
  double worst = 0;
  for (size_t i = 0; i < expected.size(); i++) {
    const double error = std::fabs(output.memory[i] - expected[i]);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  ASSERT_LE(worst, 1e-6 * double(mkn[1] + 2));

  const std::vector<float> serial = output.memory.Copy();
  std::copy(before.begin(), before.end(), output.memory.begin());
  const kiln_threads threads = BackwardThreads(random.Between(2, 7));
  args.threads = &threads;
  ASSERT_OK(kiln_f32_matmul_workspace_size(table, &args, &args.workspace_size));
  const Guarded<uint8_t> workspace(args.workspace_size + random.Between(0, 3), true);
  args.workspace = workspace.data();
  ASSERT_OK(kiln_f32_matmul(table, &args));
  ASSERT_TRUE(HoldsExactly(output.memory.data(), serial));
}

using Matmul = CeilingTest;
FOR_EACH_CEILING(Matmul);

TEST_P(Matmul, IsRightForAnyStridesAndGivesTheSameBitsOnThreads) {
  for (uint32_t seed = 0; seed < Draws(250) && !HasFailure(); seed++) {
    SCOPED_TRACE(seed);
    Random random(seed);
    CheckRandomProduct(table(), random);
  }
}

// Every output of a product of matrices that are full of `x` and `y`.
std::set<float> Uniform(const kiln_table* table, size_t m, size_t k, size_t n, bool transposed,
                        float x, float y) {
  const size_t a_sizes[] = {m, k}, b_sizes[] = {transposed ? n : k, transposed ? k : n};
  std::vector<float> a(m * k, x), b(k * n, y), output(m * n);
  const kiln_f32_matmul_args args = {sizeof args,  a.data(),     b.data(),   {2, a_sizes},
                                     {2, b_sizes}, false,        transposed, nullptr,
                                     nullptr,      output.data()};
  EXPECT_EQ(kiln_f32_matmul(table, &args), KILN_OK) << kiln_last_error();
  return {output.begin(), output.end()};
}

TEST_P(Matmul, KeepsTheDigitsOfALongSum) {
  for (const size_t m : {1, 20}) {
    for (const float sum : Uniform(table(), m, 25088, 9, false, 1, 1.0f / 25088)) {
      EXPECT_NEAR(sum, 1, 1e-5) << m;
    }
  }
}

TEST_P(Matmul, KeepsSubnormalsOfB) {
  if (std::string(GetParam()) == "neon") GTEST_SKIP() << "32-bit NEON flushes them";
  for (const bool transposed : {false, true}) {
    EXPECT_EQ(Uniform(table(), 20, 16, 20, transposed, 0x1p100f, 0x1p-140f), std::set{0x1p-36f});
  }
}

class MatmulArguments : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(std::set(output, std::end(output)), std::set{0.0f}); }
  const size_t sizes[3] = {2, 20, 20};
  std::vector<float> input = std::vector<float>(800, 1);
  float output[4000] = {};
  const kiln_f32_matmul_args good = {.size = sizeof good,
                                     .a = input.data(),
                                     .b = input.data(),
                                     .a_shape = {3, sizes},
                                     .b_shape = {3, sizes},
                                     .output = output};
};

TEST_F(MatmulArguments, AreRefusedByName) {
  const size_t other_k[] = {2, 21, 20}, other_batch[] = {3, 20, 20},
               huge[] = {SIZE_MAX / 2, 20, 20};
  const ptrdiff_t spaced[] = {800, 40, 2}, crowded[] = {400, 19, 1}, upwards[] = {400, -20, 1};
  const kiln_activation backwards = {KILN_CLAMP, 1, 0};
  Trial args(kiln_f32_matmul, good);
  EXPECT_REFUSED(args.a = nullptr, "a is NULL");
  EXPECT_REFUSED(args.b = nullptr, "b is NULL");
  EXPECT_REFUSED(args.output = nullptr, "output is NULL");
  EXPECT_REFUSED(args.a_shape.rank = 0, "a_shape.rank is 0");
  EXPECT_REFUSED(args.b_shape.rank = 9, "rank of b is 9");
  EXPECT_REFUSED(args.a_shape.sizes = nullptr, "sizes of a are NULL");
  EXPECT_REFUSED((args.b_shape.rank = 1, args.transpose_b = true), "transpose_b is set");
  EXPECT_REFUSED(args.b_shape.sizes = other_k, "k as 20 and b_shape as 21");
  EXPECT_REFUSED(args.b_shape.sizes = other_batch, "2 and 3 at axis -3");
  EXPECT_REFUSED(args.a_shape.sizes = huge, "size of a overflows");
  EXPECT_REFUSED(args.output_strides = spaced, "output_strides[2] is 2");
  EXPECT_REFUSED(args.output_strides = crowded, "output_strides[1] is 19");
  EXPECT_REFUSED(args.output_strides = upwards, "output_strides[1] is -20");
  EXPECT_REFUSED((args.residual = input.data(), args.residual_strides = spaced),
                 "residual_strides[2] is 2");
  EXPECT_REFUSED(args.a = output + 799, "must not overlap output");
  EXPECT_REFUSED(args.b = output, "must not overlap output");
  EXPECT_REFUSED(args.bias = output + 5, "must not overlap output");
  EXPECT_REFUSED(args.residual = output + 1, "unless they are the same tensor");
  EXPECT_REFUSED((args.residual = output, args.residual_last = true), "residual_last is set");
  EXPECT_REFUSED((args.activations = {1, &backwards}), "activations.steps[0]");
  EXPECT_REFUSED((args.workspace = output + 800, args.workspace_size = 8), "workspace_size is 8");
  EXPECT_REFUSED((args.workspace = output + 799, args.workspace_size = 12000), "workspace (");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads.run is NULL");
  EXPECT_TRUE(Refused(kiln_f32_matmul_workspace_size(nullptr, &good, nullptr), "bytes is NULL"));
}

TEST_F(MatmulArguments, MayBeEmpty) {
  const size_t no_rows[] = {2, 0, 20};
  Trial args(kiln_f32_matmul, good);
  args.a_shape.sizes = no_rows, args.a = nullptr;
  ASSERT_OK(args());
}

TEST_F(MatmulArguments, OfALaterReleaseAreTakenUnlessTheySetANewField) {
  Trial args(kiln_f32_matmul, good);
  EXPECT_REFUSED(args.size = 0, "args.size is 0");
  EXPECT_REFUSED(args.size -= 1, "args.size is");
  EXPECT_REFUSED(args.size = SIZE_MAX, "args.size is");
  struct {
    kiln_f32_matmul_args known;
    char unknown[16];
  } later = {good};
  later.known.size = sizeof later;
  std::vector<float> product(800);
  later.known.output = product.data();
  ASSERT_OK(kiln_f32_matmul(nullptr, &later.known));
  EXPECT_TRUE(HoldsExactly(product.data(), std::vector<float>(800, 20)));
  later.known.output = output;
  later.unknown[15] = 1;
  EXPECT_TRUE(Refused(kiln_f32_matmul(nullptr, &later.known), "upgrade Kiln", KILN_UNSUPPORTED));
}

// Multiplies `a` into `output`, which start at these places of one buffer.
kiln_status MultiplyWithin(kiln_shape a, size_t a_at, const ptrdiff_t* strides, size_t output_at,
                           size_t n) {
  static float buffer[4096], b[64];
  const size_t b_sizes[] = {a.sizes[2], n};
  const kiln_f32_matmul_args args = {.size = sizeof args,
                                     .a = buffer + a_at,
                                     .b = b,
                                     .a_shape = a,
                                     .b_shape = {2, b_sizes},
                                     .output = buffer + output_at,
                                     .output_strides = strides};
  return kiln_f32_matmul(nullptr, &args);
}

TEST(Views, SlicesOfOneTensorAreApartUnlessTheyMeet) {
  const ptrdiff_t strides[] = {6 * 7, 7, 1};  // of a tensor of 6 x 6 x 7
  const size_t sizes[] = {2, 2, 3};
  const auto apart = [](size_t x, size_t y, size_t size) { return x + size <= y || y + size <= x; };
  for (size_t a = 0; a < 125; a++) {
    for (size_t b = 0; b < 125; b++) {
      const bool expected =
          apart(a / 25, b / 25, 2) || apart(a / 5 % 5, b / 5 % 5, 2) || apart(a % 5, b % 5, 3);
      const auto place = [](size_t at) { return at / 25 * 42 + at / 5 % 5 * 7 + at % 5; };
      const kiln_status status =
          MultiplyWithin({3, sizes, strides}, place(a), strides, place(b), 3);
      ASSERT_EQ(status == KILN_OK, expected) << a << " and " << b;
    }
  }
}

TEST(Views, NoTrueOverlapPasses) {
  Random random(1);
  size_t interleaved = 0;
  for (int trial = 0; trial < 20000; trial++) {
    const Sizes sizes = {random.Between(1, 3), random.Between(1, 3), random.Between(1, 3)};
    const ptrdiff_t row = ptrdiff_t(random.Between(3, 8));
    const ptrdiff_t strides[] = {row * ptrdiff_t(random.Between(3, 4)) + random.OneIn(4), row, 1};
    ptrdiff_t a_strides[3];
    for (size_t i = 0; i < 3; i++) {
      a_strides[i] = random.OneIn(3) ? ptrdiff_t(random.Between(0, 20)) - 10 : strides[i];
    }
    const size_t a_at = 200 + random.Between(0, 60), output_at = 230;
    std::set<ptrdiff_t> read, written;
    for (size_t index = 0; index < CountOf(sizes); index++) {
      const ptrdiff_t i = index / sizes[2] / sizes[1], j = index / sizes[2] % sizes[1],
                      l = index % sizes[2];
      read.insert(a_at + i * a_strides[0] + j * a_strides[1] + l * a_strides[2]);
      written.insert(output_at + i * strides[0] + j * strides[1] + l);
    }
    if (MultiplyWithin({3, sizes.data(), a_strides}, a_at, strides, output_at, sizes[2]) != KILN_OK)
      continue;
    for (const ptrdiff_t place : read) ASSERT_EQ(written.count(place), 0u) << trial;
    interleaved += *read.begin() < *written.rbegin() && *written.begin() < *read.rbegin();
  }
  EXPECT_GT(interleaved, 500u);
}

}  // namespace
