// kiln_f32_attention and kiln_f32_rotary. test/judge holds them to ONNX's meaning.
#include "answers.h"
#include "refusal.h"
#include "strided.h"

namespace {

using Args = kiln_f32_attention_args;
using Rotary = kiln_f32_rotary_args;
using Values = std::vector<float>;

// A tensor of four axes against an unmapped page.
template <typename T>
struct Heads {
  Arrangement layout;
  Guarded<T> memory;

  Heads(const Arrangement& given, Random& random) : layout(given), memory(given.extent, random) {}
  T* data() const { return memory.data() + layout.first; }
  const ptrdiff_t* strides() const { return layout.strides.data(); }

  // Axes of size 1 repeat, as a mask's do.
  size_t Place(size_t entry, size_t head, size_t row, size_t column) const {
    const size_t index[] = {entry, head, row, column};
    size_t place = layout.first;
    for (size_t i = 0; i < 4; i++) place += index[i] % layout.sizes[i] * size_t(layout.strides[i]);
    return place;
  }
  double At(size_t entry, size_t head, size_t row, size_t column) const {
    return memory[Place(entry, head, row, column)];
  }
};

Arrangement WithDenseRows(const Sizes& sizes, Random& random, bool is_input) {
  for (;;) {
    Arrangement drawn(sizes, random, is_input);
    if (drawn.strides[3] == 1) return drawn;
  }
}

Arrangement AnyInput(const Sizes& sizes, Random& random) {
  return random.OneIn(3) ? Arrangement(sizes, random, true) : WithDenseRows(sizes, random, true);
}

Arrangement AnyMask(const Args& args, Random& random) {
  Sizes sizes = {args.batch, args.heads, args.queries, args.keys};
  for (size_t& size : sizes) size = random.OneIn(3) ? 1 : size;
  return AnyInput(sizes, random);
}

// A few queries have a method of their own, more than 48 make bands, and many keys make blocks.
Args RandomShape(Random& random) {
  static const size_t limits[][4] = {{1, 1, 1, 70},    {2, 8, 1, 70},     {6, 30, 1, 40},
                                     {49, 110, 1, 70}, {1, 1, 380, 1200}, {2, 14, 380, 800}};
  const size_t* range = limits[random.Between(0, 5)];
  Args args = {sizeof args, random.Between(1, 2)};
  args.key_heads = random.Between(1, 2), args.heads = args.key_heads * random.Between(1, 3);
  args.queries = random.Between(range[0], range[1]), args.keys = random.Between(range[2], range[3]);
  const size_t most = args.queries * args.keys > 500 ? 10 : 80;
  args.head_size = random.Between(1, most), args.value_size = random.Between(1, most);
  return args;
}

struct Problem {
  Args args;
  Heads<float> query, key, value, output, added;
  Heads<uint8_t> kept;
  Guarded<size_t> lengths;
  Guarded<ptrdiff_t> offsets;

  Problem(const Args& a, Random& random)
      : args(a),
        query(AnyInput({a.batch, a.heads, a.queries, a.head_size}, random), random),
        key(AnyInput({a.batch, a.key_heads, a.keys, a.head_size}, random), random),
        value(AnyInput({a.batch, a.key_heads, a.keys, a.value_size}, random), random),
        output(WithDenseRows({a.batch, a.heads, a.queries, a.value_size}, random, false), random),
        added(AnyMask(a, random), random),
        kept(AnyMask(a, random), random),
        lengths(a.batch, random),
        offsets(a.batch, random) {
    args.query = query.data(), args.query_strides = query.strides();
    args.key = key.data(), args.key_strides = key.strides();
    args.value = value.data(), args.value_strides = value.strides();
    args.output = output.data(), args.output_strides = output.strides();
    DrawMasks(random);
    DrawPositions(random);
  }

  void DrawMasks(Random& random) {
    args.scale = random.OneIn(2) ? 0 : 3 * random.Float();
    args.softcap = random.OneIn(5) ? 1.5f : 0;
    args.masked_score = random.OneIn(3) ? -2 : 0;
    args.empty_output = random.OneIn(2) ? 7 : 0;
    for (uint8_t& byte : kept.memory) byte = byte < 100 ? 0 : byte;
    for (float& term : added.memory) term = term < -0.6f ? -INFINITY : 4 * term;
    if (random.OneIn(3)) args.boolean_mask = kept.data();
    if (random.OneIn(3)) args.additive_mask = added.data();
    args.boolean_mask_shape = kept.layout.Shape(), args.additive_mask_shape = added.layout.Shape();
  }

  void DrawPositions(Random& random) {
    for (size_t& length : lengths) length = random.Between(0, args.keys);
    for (ptrdiff_t& offset : offsets) offset = ptrdiff_t(random.Between(0, args.keys + 6)) - 3;
    if (random.OneIn(3)) args.key_lengths = lengths.data();
    args.causal = random.OneIn(2);
    if (args.causal && random.OneIn(2)) args.query_offsets = offsets.data();
    if (args.causal && random.OneIn(2)) args.window = random.Between(1, args.keys);
  }

  double Score(size_t entry, size_t head, size_t row, size_t column) const {
    const auto length = ptrdiff_t(args.key_lengths != nullptr ? lengths[entry] : args.keys);
    const ptrdiff_t offset = args.query_offsets ? offsets[entry] : length - ptrdiff_t(args.queries);
    const ptrdiff_t age = offset + ptrdiff_t(row) - ptrdiff_t(column);
    if (ptrdiff_t(column) >= length || (args.causal && age < 0)) return -INFINITY;
    if (args.window != 0 && age >= ptrdiff_t(args.window)) return -INFINITY;
    const float* q = &query.memory[query.Place(entry, head, row, 0)];
    const float* k = &key.memory[key.Place(entry, head * args.key_heads / args.heads, column, 0)];
    const ptrdiff_t q_step = args.query_strides[3], k_step = args.key_strides[3];
    double score = 0;
    for (ptrdiff_t i = 0; i < ptrdiff_t(args.head_size); i++) {
      score += double(q[i * q_step]) * k[i * k_step];
    }
    score *= args.scale != 0 ? args.scale : 1 / std::sqrt(double(args.head_size));
    if (args.softcap != 0) score = args.softcap * std::tanh(score / args.softcap);
    if (args.boolean_mask != nullptr && kept.At(entry, head, row, column) == 0) {
      score = args.masked_score != 0 ? args.masked_score : -INFINITY;
    }
    return score + (args.additive_mask != nullptr ? added.At(entry, head, row, column) : 0);
  }

  void AnswerRow(size_t entry, size_t head, size_t row, Answer* answers) const {
    std::vector<double> sums(args.value_size);
    double total = 0;
    for (size_t column = 0; column < args.keys; column++) {
      const double weight = std::exp(Score(entry, head, row, column));
      const size_t place = value.Place(entry, head * args.key_heads / args.heads, column, 0);
      for (size_t i = 0; i < sums.size(); i++) {
        sums[i] += weight * value.memory[place + i * size_t(args.value_strides[3])];
      }
      total += weight;
    }
    for (size_t i = 0; i < sums.size(); i++) {
      answers[i] = total != 0 ? Answer{sums[i] / total, 1e-5} : Answer{args.empty_output};
    }
  }

  // For all of the output's memory, whose gaps must stay as they are.
  std::vector<Answer> Answers() const {
    std::vector<Answer> answers;
    for (const float before : output.memory) answers.push_back({before});
    for (size_t i = 0; i < args.batch * args.heads * args.queries; i++) {
      const size_t row = i % args.queries, head = i / args.queries % args.heads;
      const size_t entry = i / args.queries / args.heads;
      AnswerRow(entry, head, row, &answers[output.Place(entry, head, row, 0)]);
    }
    return answers;
  }
};

kiln_status RunWithWorkspace(const kiln_table* table, const Args* given) {
  Args args = *given;
  EXPECT_EQ(kiln_f32_attention_workspace_size(table, &args, &args.workspace_size), KILN_OK);
  const Guarded<uint8_t> workspace(args.workspace_size, true);
  std::fill(workspace.begin(), workspace.end(), 0xFF);  // NaN
  args.workspace = workspace.data();
  return kiln_f32_attention(table, &args);
}

class Attention : public AnswerTest {
 protected:
  // One dense head of size 1.
  Values Attend(const Values& query, const Values& key, const Values& value, Args args = {}) {
    Values output(query.size(), 5);
    args.size = sizeof args, args.batch = args.heads = args.head_size = 1;
    args.queries = query.size(), args.keys = key.size();
    args.query = query.data(), args.key = key.data(), args.value = value.data();
    args.output = output.data();
    EXPECT_EQ(kiln_f32_attention(table(), &args), KILN_OK) << kiln_last_error();
    return output;
  }
};
FOR_EACH_CEILING(Attention);

TEST_P(Attention, IsRightAndThreadsChangeNoBit) {
  ForSeeds(72, [&](Random& random) {
    const Problem problem(RandomShape(random), random);
    Check(RunWithWorkspace, problem.args, problem.Answers(), random);
  });
}

// Enough work for threads to share one head's bands, and enough bands to need several jobs.
TEST_P(Attention, JobsShareTheBandsOfAHead) {
  const size_t shapes[][2] = {{150, 420}, {2100, 20}};
  ForSeeds(6, [&](Random& random) {
    const size_t* shape = shapes[random.Between(0, 1)];
    const Problem problem({sizeof(Args), 1, 1, shape[0], shape[1], 5, 1, 4}, random);
    Check(RunWithWorkspace, problem.args, problem.Answers(), random);
  });
}

TEST_P(Attention, AnEntryGetsTheSameBitsAloneAsInABatch) {
  ForSeeds(12, [&](Random& random) {
    Args args = RandomShape(random);
    args.batch = 3;
    const Problem problem(args, random);
    args = problem.args;
    ASSERT_OK(kiln_f32_attention(table(), &args));
    const Values together = problem.output.memory.Copy();
    args.batch = 1, args.output[0] = NAN;
    Sizes kept = problem.kept.layout.sizes, added = problem.added.layout.sizes;
    kept[0] = added[0] = 1;
    args.boolean_mask_shape.sizes = kept.data(), args.additive_mask_shape.sizes = added.data();
    ASSERT_OK(kiln_f32_attention(table(), &args));
    EXPECT_TRUE(HoldsExactly(args.output, together));
  });
}

TEST_P(Attention, AMaskedRowIsZeroAndANanStaysInItsRow) {
  for (const size_t queries : {3, 20}) {
    Values query(queries, 0);
    query[1] = NAN;
    std::vector<uint8_t> seen(queries, 1);
    seen[0] = 0;
    const size_t sizes[] = {queries, 1};
    Args args = {};
    args.boolean_mask = seen.data(), args.boolean_mask_shape = {2, sizes};
    const Values masked = Attend(query, {1, 2}, {3, 5}, args),
                 plain = Attend(query, {1, 2}, {3, 5});
    EXPECT_EQ(masked[0], 0);
    EXPECT_TRUE(std::isnan(masked[1]) && std::isnan(plain[1]));
    for (size_t i = 2; i < queries; i++) EXPECT_TRUE(masked[i] == 4 && plain[i] == 4) << i;
    EXPECT_EQ(Attend(query, {}, {}), Values(queries, 0));
  }
}

TEST_P(Attention, HugeScoresInALaterBlockOrAnEarlierOneWin) {
  Values key(1000, 0), value(1000, 1);
  key.front() = -1e15f, key.back() = 1e15f, value.front() = 2, value.back() = 3;
  for (const size_t queries : {2, 20}) {
    Values query(queries, 1e15f), expected(queries, 3);
    query[1] = -1e15f, expected[1] = 2;
    EXPECT_EQ(Attend(query, key, value), expected);
  }
}

TEST_P(Attention, TheEmptyPlacesOfACacheAreNeverRead) {
  for (const size_t queries : {1, 9}) {
    const size_t filled = 5;
    const Guarded<float> cache(filled * 3, true);
    std::fill(cache.begin(), cache.end(), 2);
    Values query(queries * 3, 0), output(queries * 3);
    Args args = {sizeof args, 1, 1, queries, 900, 3};
    args.query = query.data(), args.key = args.value = cache.data(), args.output = output.data();
    args.key_lengths = &filled;
    ASSERT_OK(kiln_f32_attention(table(), &args));
    for (const float each : output) EXPECT_FLOAT_EQ(each, 2);
  }
}

TEST_P(Attention, KeysThatLieWholePagesApartGiveTheSameBits) {
  Random random(0);
  const size_t queries = 100, keys = 9, size = 5, stride = 1024;
  const Floats query(queries * size, random), dense(keys * size, random);
  const Floats apart((keys - 1) * stride + size, true);
  for (size_t i = 0; i < dense.size(); i++) apart[i / size * stride + i % size] = dense[i];
  Values expected(queries * size), output(queries * size);
  Args args = {sizeof args, 1, 1, queries, keys, size};
  args.query = query.data(), args.key = args.value = dense.data(), args.output = expected.data();
  ASSERT_OK(RunWithWorkspace(table(), &args));
  const ptrdiff_t strides[] = {0, 0, stride, 1};
  args.key = args.value = apart.data(), args.key_strides = args.value_strides = strides;
  args.output = output.data();
  ASSERT_OK(RunWithWorkspace(table(), &args));
  EXPECT_TRUE(HoldsExactly(output.data(), expected));
}

TEST_P(Attention, TheWorkspaceStaysSmallAtAnyLength) {
  const kiln_threads threads = BackwardThreads(4);
  for (const size_t head_size : {64, 128, 512}) {
    Args args = {sizeof args, 1, 8, 16384, 16384, head_size, 1};
    args.threads = &threads;
    size_t bytes, for_longer;
    ASSERT_OK(kiln_f32_attention_workspace_size(table(), &args, &bytes));
    EXPECT_LT(bytes, threads.count << 21);
    args.keys *= 8;
    ASSERT_OK(kiln_f32_attention_workspace_size(table(), &args, &for_longer));
    EXPECT_EQ(for_longer, bytes);
  }
}

TEST(AttentionRefusals, NameTheCauseAndWriteNothing) {
  Values input(4096), output(24, 5);
  const uint8_t mask[12] = {};
  const size_t misfit[] = {2, 4}, five_axes[] = {1, 1, 1, 1, 1}, too_long = 5;
  const ptrdiff_t gaps[] = {48, 12, 4, 2}, repeats[] = {24, 0, 2, 1}, far = PTRDIFF_MAX;
  Args good = {sizeof good, 1, 4, 3, 4, 2, 2};
  good.query = good.key = good.value = input.data(), good.output = output.data();
  Trial<Args> args(kiln_f32_attention, good);
  EXPECT_REFUSED(args.size = 8, "size");
  EXPECT_REFUSED(args.key_heads = 3, "key_heads is 3; it must divide the 4 heads");
  EXPECT_REFUSED(args.head_size = 0, "head_size is 0");
  EXPECT_REFUSED(args.value_size = SIZE_MAX, "value_size");
  EXPECT_REFUSED(args.keys = SIZE_MAX, "keys");
  EXPECT_REFUSED(args.queries = SIZE_MAX, "queries");
  EXPECT_REFUSED(args.batch = SIZE_MAX / 2, "query");
  EXPECT_REFUSED(args.query = nullptr, "query is NULL");
  EXPECT_REFUSED(args.key = nullptr, "key is NULL");
  EXPECT_REFUSED(args.value = nullptr, "value is NULL");
  EXPECT_REFUSED(args.output = nullptr, "output is NULL");
  EXPECT_REFUSED(args.value = args.output + 23, "overlap");
  EXPECT_REFUSED(args.output_strides = gaps, "output_strides[3] is 2");
  EXPECT_REFUSED(args.output_strides = repeats, "output");
  EXPECT_REFUSED(args.scale = NAN, "scale is");
  EXPECT_REFUSED(args.softcap = -1, "softcap is -1");
  EXPECT_REFUSED((args.boolean_mask = mask, args.boolean_mask_shape = {2, misfit}),
                 "boolean_mask_shape.sizes[0] is 2; it must be 1, or 3 as queries is");
  EXPECT_REFUSED((args.additive_mask = args.key, args.additive_mask_shape = {5, five_axes}),
                 "additive_mask_shape.rank is 5");
  EXPECT_REFUSED(args.key_lengths = &too_long, "key_lengths[0] is 5");
  EXPECT_REFUSED(args.window = 2, "window is set; it needs causal");
  EXPECT_REFUSED(args.query_offsets = gaps, "query_offsets is set; it needs causal");
  EXPECT_REFUSED((args.causal = true, args.query_offsets = &far), "query_offsets[0]");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  EXPECT_REFUSED((args.workspace = &input[99], args.workspace_size = 8), "workspace_size is 8");
  EXPECT_REFUSED((args.workspace = input.data(), args.workspace_size = 16384), "overlap");
  EXPECT_TRUE(Refused(kiln_f32_attention_workspace_size(nullptr, &good, nullptr), "bytes"));
  args.queries = 0, args.query = nullptr;
  EXPECT_EQ(args(), KILN_OK);
  EXPECT_EQ(output, Values(24, 5));
}

std::vector<Answer> Turned(const Rotary& args, const Heads<float>& from, const Heads<float>& to) {
  std::vector<Answer> answers;
  for (const float before : to.memory) answers.push_back({before});
  const size_t pairs = args.rotary_size / 2, gap = args.interleaved ? 1 : pairs;
  for (size_t i = 0; i < args.batch * args.length * args.heads; i++) {
    const size_t head = i % args.heads, token = i / args.heads;
    const size_t entry = token / args.length, row = token % args.length;
    const size_t position =
        args.position_ids != nullptr ? size_t(args.position_ids[token]) : args.first_position + row;
    const float* input = &from.memory[from.Place(entry, head, row, 0)];
    Answer* answer = &answers[to.Place(entry, head, row, 0)];
    for (size_t j = args.rotary_size; j < args.head_size; j++) answer[j] = {input[j]};
    for (size_t j = 0; j < pairs; j++) {
      const size_t x = args.interleaved ? 2 * j : j, y = x + gap;
      const double cos = args.cos[position * pairs + j], sin = args.sin[position * pairs + j];
      answer[x] = {input[x] * cos - input[y] * sin, 3e-7};
      answer[y] = {input[x] * sin + input[y] * cos, 3e-7};
    }
  }
  return answers;
}

TEST_P(Attention, RotaryIsRightAndThreadsChangeNoBit) {
  ForSeeds(30, [&](Random& random) {
    Rotary args = {sizeof args, random.Between(1, 3), random.Between(1, 5)};
    args.length = random.OneIn(10) ? 120 : random.Between(1, 6);
    args.rotary_size = 2 * random.Between(1, 40), args.interleaved = random.OneIn(2);
    args.head_size = args.rotary_size + random.Between(0, 1) * random.Between(1, 9);
    args.positions = args.length + random.Between(0, 3);
    const Sizes sizes = {args.batch, args.heads, args.length, args.head_size};
    const Heads<float> apart(WithDenseRows(sizes, random, true), random);
    const Heads<float> output(WithDenseRows(sizes, random, false), random);
    const Heads<float>& input = random.OneIn(3) ? output : apart;
    const Floats cos(args.positions * args.rotary_size / 2, random), sin(cos.size(), random);
    const Guarded<int64_t> ids(args.batch * args.length, random);
    for (int64_t& id : ids) id = int64_t(random.Between(0, args.positions - 1));
    args.input = input.data(), args.input_strides = input.strides();
    args.output = output.data(), args.output_strides = output.strides();
    args.cos = cos.data(), args.sin = sin.data();
    if (random.OneIn(2)) args.position_ids = ids.data();
    if (args.position_ids == nullptr) args.first_position = args.positions - args.length;
    Check(kiln_f32_rotary, args, Turned(args, input, output), random);
  });
}

TEST(RotaryRefusals, NameTheCauseAndWriteNothing) {
  Values input(64), output(8, 5);
  const int64_t beyond[] = {0, 3}, negative[] = {-1, 0};
  const ptrdiff_t gaps[] = {16, 16, 8, 2};
  Rotary good = {sizeof good, 1, 1, 2, 4};
  good.input = good.cos = good.sin = input.data(), good.output = output.data(), good.positions = 3;
  Trial<Rotary> args(kiln_f32_rotary, good);
  EXPECT_REFUSED(args.size = 8, "size");
  EXPECT_REFUSED(args.rotary_size = 6, "rotary_size comes to 6");
  EXPECT_REFUSED(args.head_size = 3, "rotary_size comes to 3");
  EXPECT_REFUSED(args.input = nullptr, "input is NULL");
  EXPECT_REFUSED(args.output = nullptr, "output is NULL");
  EXPECT_REFUSED(args.sin = nullptr, "sin is NULL");
  EXPECT_REFUSED(args.input = args.output + 1, "overlap");
  EXPECT_REFUSED(args.cos = args.output, "overlap");
  EXPECT_REFUSED(args.input_strides = gaps, "input_strides[3] is 2");
  EXPECT_REFUSED(args.first_position = 2, "only 3 positions");
  EXPECT_REFUSED(args.first_position = SIZE_MAX, "only 3 positions");
  EXPECT_REFUSED(args.position_ids = beyond, "position_ids[1] is 3");
  EXPECT_REFUSED(args.position_ids = negative, "position_ids[0] is -1");
  EXPECT_REFUSED((args.position_ids = beyond, args.first_position = 1), "with position_ids");
  EXPECT_REFUSED(args.threads = &kThreadsWithoutRun, "threads");
  EXPECT_EQ(output, Values(8, 5));
}

}  // namespace
