// Profiles, layers files, and `kiln tune` on kernels whose speed and faults are planted.
#include <kiln/cli.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "../../../tools/kiln/tune_layers_file.h"
#include "support.h"

namespace {

using std::string;

string Read(const string& path) {
  return (std::stringstream() << std::ifstream(path).rdbuf()).str();
}
string Sample(const char* name) { return Read(string(KILN_TEST_DIR "/formats/") + name); }

string Replace(string text, const string& from, const string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

const kiln_choice* Choice(const Table& table, const string& operation, const string& kind) {
  for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(table.get(), i); i++) {
    if (choice->operation->name == operation && choice->operation->kinds[choice->kind].name == kind)
      return choice;
  }
  return nullptr;
}

class Profile : public testing::Test {
 protected:
  void TearDown() override { unlink(path_.c_str()); }
  const char* path() const { return path_.c_str(); }

  static string Cpu() { return kiln_table_describe(nullptr)->cpu.name; }
  static string Header() { return "kiln-profile 1\n[" + Cpu() + " / scalar]\n"; }
  static string OwnSample() { return Replace(Sample("profile_v1.txt"), "Sample CPU", Cpu()); }

  kiln_table_options Save(const string& text, const char* pins = nullptr) const {
    std::ofstream(path_) << text;
    return {"scalar", path(), pins};
  }
  kiln_status Load(const string& text) const {
    const kiln_table_options options = Save(text);
    kiln_table* table = nullptr;
    const kiln_status status = kiln_table_create(&options, &table);
    kiln_table_destroy(table);
    return status;
  }

 private:
  string path_ = testing::TempDir() + "kiln_profile_" + std::to_string(getpid());
};

const char* const kLayer =
    "conv2d nhwc input=12x12 channels=8x16 groups=1 kernel=3x3 stride=1x1 dilation=1x1 pad=1,1,1,1";

// "reason tile block kernel" of kLayer's plan.
string Plan(const Table& table) {
  const std::vector<float> weights(size_t{16} * 8 * 9);
  const kiln_f32_conv2d_desc desc = {KILN_NHWC,     12, 12, 8, 16, 1, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1,
                                     weights.data()};
  kiln_f32_conv2d* conv = nullptr;
  if (kiln_f32_conv2d_create(table.get(), &desc, &conv) != KILN_OK) return kiln_last_error();
  const kiln_conv2d_plan* plan = kiln_f32_conv2d_plan(conv);
  std::stringstream text;
  text << plan->reason << ' ' << plan->winograd_tile << ' ' << plan->block << ' '
       << plan->kernels[0]->name;
  kiln_f32_conv2d_destroy(conv);
  return text.str();
}

TEST_F(Profile, VersionOneDecidesKernelsAndPlansHoweverItWasSaved) {
  string upper = OwnSample();
  for (char& c : upper) c = static_cast<char>(std::toupper(c));
  for (const string& text :
       {OwnSample(), "\xEF\xBB\xBF" + Replace(OwnSample(), "\n", " \r\n\r\n"),
        Replace(Replace(upper, " ", " \t"), "\n", "\r"), Sample("profile_v1.txt") + OwnSample()}) {
    const Table table = MakeTable(Save(text));
    const kiln_choice* choice = Choice(table, "f32_scale_nchw", "general");
    EXPECT_STREQ(choice->kernel->name, "f32_scale_nchw__scalar_2");
    EXPECT_STREQ(choice->reason, "profile");
    EXPECT_STREQ(Choice(table, "f32_scale_nchw", "beyond_cache")->reason, "rank");
    EXPECT_EQ(Plan(table).substr(0, 12), "profile 3 5 ");
    EXPECT_NE(std::strstr(kiln_table_describe(table.get())->profile, "3 entries"), nullptr);
  }
}

TEST_F(Profile, LeavesTheDefaultsOnAnotherCpuOrIsaAndSaysSo) {
  for (const string& text :
       {Sample("profile_v1.txt"), Replace(OwnSample(), "/ scalar", "/ sse2")}) {
    const Table table = MakeTable(Save(text));
    EXPECT_STREQ(Choice(table, "f32_scale_nchw", "general")->reason, "rank");
    EXPECT_EQ(kiln_table_find_layer(table.get(), kLayer), nullptr);
    EXPECT_NE(std::strstr(kiln_table_describe(table.get())->profile, "defaults apply"), nullptr);
  }
}

TEST_F(Profile, YieldsToPinsEvenInALayer) {
  const Table pinned = MakeTable(Save(OwnSample(), "f32_scale_nchw__scalar_4"));
  EXPECT_STREQ(Choice(pinned, "f32_scale_nchw", "general")->kernel->name,
               "f32_scale_nchw__scalar_4");

  std::vector<string> gemms;
  for (size_t i = 0; const kiln_kernel* kernel = kiln_kernel_at(i); i++) {
    if (string(kernel->name).starts_with("f32_gemm__scalar")) gemms.emplace_back(kernel->name);
  }
  ASSERT_GE(gemms.size(), 2u);
  for (size_t i = 0; i < 2; i++) {
    const string text = Header() + kLayer + " -> winograd tile=2 block=7 kernel=" + gemms[i];
    EXPECT_EQ(Plan(MakeTable(Save(text))), "profile 2 7 " + gemms[i]);
    EXPECT_EQ(Plan(MakeTable(Save(text, gemms[1 - i].c_str()))), "profile 2 7 " + gemms[1 - i]);
  }
}

TEST_F(Profile, GivesThePlannerItsCosts) {
  const Table dear = MakeTable(Save(Header() + "Cost  Transform -> 900000 # dear\ncost new -> 1"));
  EXPECT_EQ(kiln_table_describe(dear.get())->costs->transform, 900);
  EXPECT_EQ(Plan(dear).substr(0, 13), "cost model 0 ");
  EXPECT_STREQ(kiln_table_set_aside_at(dear.get(), 0)->reason, "unknown cost 'new'");
  const Table cheap = MakeTable(Save(Header() + "cost transform -> 1\ncost call -> 1"));
  EXPECT_NE(Plan(cheap).substr(0, 13), "cost model 0 ");
  for (const char* line : {"cost call -> 0", "cost call -> 1.5", "cost -> 7", "cost call"}) {
    EXPECT_TRUE(Refused(Load(Header() + line), "thousandths")) << line;
  }
}

TEST_F(Profile, KeepsTheLayersOfEachTypeApart) {
  const string integer = string("i8_") + kLayer;
  const Table table = MakeTable(Save(Header() + "F32_" + kLayer + " -> winograd tile=2 block=7\n" +
                                     integer + " -> direct block=3\n"));
  EXPECT_EQ(Plan(table).substr(0, 12), "profile 2 7 ");
  EXPECT_EQ(kiln_table_find_layer(table.get(), integer.c_str())->block, 3u);
  EXPECT_TRUE(Refused(Load(Header() + integer + " -> direct kernel=f32_gemm__scalar_1x4"),
                      "no kernel of a convolution in i8"));
}

TEST_F(Profile, CannotSelectAboveTheCeilingOrTheCpu) {
  size_t tried = 0;
  for (size_t i = 0; const kiln_kernel* kernel = kiln_kernel_at(i); i++) {
    if (string(kernel->operation) != "f32_gemm" || string(kernel->isa) == "scalar") continue;
    for (const string& key :
         {string("f32_gemm general -> "), string(kLayer) + " -> direct kernel="}) {
      EXPECT_TRUE(Refused(Load(Header() + key + kernel->name), "line 3", KILN_UNSUPPORTED));
    }
    tried++;
  }
  if (tried == 0) GTEST_SKIP() << "this build has only scalar kernels";
}

TEST_F(Profile, SetsAsideALineThatNamesWhatIsUnknownAndAppliesTheRest) {
  const string layer = kLayer;
  const std::pair<string, const char*> cases[] = {
      {"f32_scale_nchw tiny -> f32_scale_nchw__scalar_4",
       "f32_scale_nchw has no kind of shape 'tiny'"},
      {"f32_scalp general -> f32_scale_nchw__scalar_4", "unknown operation 'f32_scalp'"},
      {"f32_scale_nchw general -> gone", "unknown kernel 'gone'"},
      {layer + " -> direct block=3 kernel=gone", "unknown kernel 'gone'"},
      {"f8_" + layer + " -> direct", "unknown operation 'f8_conv2d'"}};
  string text = Header() + "f32_scale_nchw general -> f32_scale_nchw__scalar_2\n";
  const size_t count = 8 * std::size(cases);
  for (size_t i = 0; i < count; i++) text += cases[i % std::size(cases)].first + "\n";
  text += "f32_scale_nhwc general -> f32_scale_nhwc__scalar_2\n[Other / sse2]\nnew x=1 -> y z\n";
  const Table table = MakeTable(Save(text));
  ASSERT_NE(table, nullptr);
  EXPECT_STREQ(Choice(table, "f32_scale_nchw", "general")->kernel->name,
               "f32_scale_nchw__scalar_2");
  EXPECT_STREQ(Choice(table, "f32_scale_nhwc", "general")->reason, "profile");
  EXPECT_EQ(kiln_table_find_layer(table.get(), kLayer), nullptr);
  for (size_t i = 0; i < count; i++) {
    const kiln_set_aside_line* aside = kiln_table_set_aside_at(table.get(), i);
    ASSERT_NE(aside, nullptr);
    EXPECT_EQ(aside->line, 4 + i);
    EXPECT_STREQ(aside->reason, cases[i % std::size(cases)].second);
  }
  EXPECT_EQ(kiln_table_set_aside_at(table.get(), count), nullptr);
  const string words = kiln_table_describe(table.get())->profile;
  EXPECT_TRUE(words.find("2 entries") != string::npos && words.ends_with("40 set aside")) << words;
}

TEST_F(Profile, RefusesADamagedLineByNumberAndCause) {
  const string layer = kLayer;
  const std::pair<string, const char*> cases[] = {
      {"garbage", "expected 'operation kind -> kernel'"},
      {"f32_scale_nchw general ->", "expected"},
      {"f32_scalp general", "expected"},
      {layer + " -> direct tile=2 kernel=f32_gemm__scalar_99", "takes no tile"},
      {"f32_scale_nchw general -> f32_scale_nhwc__scalar_2", "no kernel of f32_scale_nchw"},
      {string("f32\0", 4), "NUL"},
      {"[no isa]", "[CPU name / isa]"},
      {layer, "expected '-> direct'"},
      {layer + " -> winograd", "from 2 to 6"},
      {layer + " -> winograd tile=7", "from 2 to 6"},
      {layer + " -> direct tile=2", "takes no tile"},
      {layer + " -> direct block=-1", "'block=-1'"},
      {layer + " -> direct block=99999999999999999999", "block=N"},
      {layer + " -> direct block=65537", "at most 65536"},
      {layer + " -> direct kernel=f32_scale_nchw__scalar_2", "no kernel of a convolution"},
      {Replace(layer, "stride=1x1", "stride=3x3") + " -> winograd tile=2", "winograd needs"},
      {Replace(layer, "1,1,1,1", "1,1,1") + " -> direct", "pad=TOP,LEFT,BOTTOM,RIGHT"},
      {Replace(layer, "groups=1", "groups=0") + " -> direct", "at least 1"}};
  for (const auto& [line, cause] : cases) {
    const kiln_status status = Load(Header() + "\r\n" + line + "\n");
    EXPECT_TRUE(Refused(status, "line 4: ")) << line;
    EXPECT_TRUE(Refused(status, cause)) << line;
  }
  EXPECT_TRUE(Refused(Load("kiln-profile 1\n[Other / sse2]\ngarbage"), "line 3"));
}

TEST_F(Profile, RefusesWhatIsNoProfileOfThisVersion) {
  EXPECT_TRUE(Refused(Load(""), "is empty"));
  EXPECT_TRUE(Refused(Load("{}"), "no profile"));
  EXPECT_TRUE(Refused(Load(string("\xFF\xFEk\0i\0", 6)), "UTF-16"));
  EXPECT_TRUE(Refused(Load("kiln-profile 2\n"), "version 2", KILN_UNSUPPORTED));
  string largest = Header();
  largest.resize(1 << 20, '#');
  ASSERT_OK(Load(largest));
  EXPECT_TRUE(Refused(Load(largest + "#"), "limit of 1048576 bytes"));
  const kiln_table_options missing = {.profile = "/no/such/profile"};
  kiln_table* table = nullptr;
  EXPECT_TRUE(Refused(kiln_table_create(&missing, &table), "/no/such/profile", KILN_IO_ERROR));
}

// ---- Layers files

// The sizes of each layer, or the error.
string Parse(const string& text) {
  kiln_layers layers = {};
  const bool parsed = kiln_layers_parse(&layers, "file", text.data(), text.size());
  std::stringstream sizes;
  for (const kiln_layer* x = layers.shapes; x != layers.shapes + layers.count; x++) {
    if (x->type != KILN_F32) sizes << kiln_type_name(x->type) << ' ';
    if (x->transposed) sizes << "transposed ";
    sizes << (x->layout == KILN_NHWC ? "nhwc" : "nchw");
    const kiln_window& w = x->window;
    for (const size_t size :
         {x->height, x->width, x->input_channels, x->output_channels, x->groups, w.kernel_height,
          w.kernel_width, w.stride_height, w.stride_width, w.dilation_height, w.dilation_width,
          w.pad_top, w.pad_left, w.pad_bottom, w.pad_right}) {
      sizes << ' ' << size;
    }
    sizes << '\n';
  }
  std::free(layers.shapes);
  return parsed ? sizes.str() : layers.error;
}

TEST(Layers, ComeOnceEachFromALogAmongOtherLines) {
  const string expected =
      "nhwc 12 12 8 16 1 3 3 1 1 1 1 1 1 1 1\nnchw 9 7 6 6 6 5 3 2 1 1 2 2 1 0 3\n";
  EXPECT_EQ(Parse(Sample("layers.log")), expected);
  EXPECT_EQ(Parse(Replace(Sample("layers.log"), " ", "\xC2\xA0")), expected);
  EXPECT_EQ(Parse(string("bytes \xFF\0\n", 9) + Replace(Sample("layers.log"), "\n", "\r\n")),
            expected);
  EXPECT_EQ(Parse(Replace(Sample("layers.log"), "12:00:01 [worker] kiln:", "kiln: tile 1")),
            expected.substr(0, 38));
}

TEST(Layers, IgnoreKilnsOtherMessagesWhateverTheyHold) {
  const string others =
      "kiln: onnxruntime left a,\"input_channels,output_channels\n"
      "12:00 kiln: onnxruntime: x,input_channels,output_channels,conv2d nhwc input=1x1\n"
      "kiln: matmul m=1,2 -> kernels=a,b\n";
  for (const char* sample : {"layers.log", "layers.csv"}) {
    EXPECT_EQ(Parse((others + Sample(sample)).append(others)), Parse(Sample(sample)));
  }
  EXPECT_NE(Parse(others).find("holds no layer"), string::npos);
}

TEST(Layers, OfOneShapeDifferByTypeAndOperator) {
  const string layer = string(kLayer) + "\n";
  const string transposed = string("kiln: transposed_") + kLayer;
  const string sizes = "nhwc 12 12 8 16 1 3 3 1 1 1 1 1 1 1 1\n";
  EXPECT_EQ(Parse(layer + "kiln: i8_" + layer + "f32_" + layer + transposed + " output_pad=0,0"),
            sizes + "i8 " + sizes + "transposed " + sizes);
  EXPECT_NE(Parse(transposed + " -> direct").find("expected output_pad="), string::npos);
}

TEST(Layers, ComeFromCsvAsSpreadsheetsSaveIt) {
  const string csv = Sample("layers.csv");
  for (const string& text :
       {csv, Replace(Replace(csv, "first, ", "first\n"), ",8,", ",8.0,") + "Total,22,26\n",
        "\xEF\xBB\xBFMy layers;;\r\n" + Replace(csv, ",", ";") + ";;;\r\n",
        Replace(Replace(csv, ",", "\t"), "input_channels", "\"Input Channels\"")}) {
    EXPECT_EQ(Parse(text),
              "nhwc 12 10 8 16 1 3 3 1 1 1 1 1 1 1 1\n"
              "nhwc 9 7 6 6 6 5 5 2 2 1 1 2 2 2 2\nnchw 9 7 6 6 6 5 5 2 2 1 1 2 2 2 2\n"
              "nhwc 5 6 8 4 1 1 1 1 1 1 1 0 0 0 0\nnchw 5 6 8 4 1 1 1 1 1 1 1 0 0 0 0\n");
  }
  EXPECT_EQ(Parse("size,stride,kernel,group,output_channels,input_channels\n7,2,3,strided,4,5"),
            "nhwc 7 7 5 4 1 3 3 2 2 1 1 1 1 1 1\n");
}

TEST(Layers, HaveTheGroupsThatPeopleWouldMean) {
  const auto row = [](const string& columns, const string& cells) {
    return Parse(columns + ",input_channels,output_channels,size,kernel,stride\n" + cells +
                 ",64,64,9,3,1");
  };
  const auto layers = [](int groups) {
    const string sizes = " 9 9 64 64 " + std::to_string(groups) + " 3 3 1 1 1 1 1 1 1 1\n";
    return "nhwc" + sizes + (groups == 64 ? "nchw" + sizes : "");
  };
  for (const char* label : {"1", "", "dense3", "dense5", "pointwise", "strided", "stem", "3x3"})
    EXPECT_EQ(row("group", label), layers(1)) << label;
  for (const char* label : {"64", "dw", "DW", "depthwise", "Depth-wise 3x3", "dwconv", "conv_dw5"})
    EXPECT_EQ(row("group", label), layers(64)) << label;
  for (const char* label : {"32", "32.0", "\" 32\""}) EXPECT_EQ(row("group", label), layers(32));
  for (const char* label :
       {"0", "-2", "2.5", "3.2E+01", "g32", "grouped", "32 groups", "separable", "not dw"})
    EXPECT_NE(row("group", label).find("line 2: group is '"), string::npos) << label;
  EXPECT_NE(row("group", "5").find("5 groups do not divide"), string::npos);

  EXPECT_EQ(row("Groups", "32"), layers(32));
  EXPECT_EQ(row("group,groups", "grouped,32"), layers(32));
  EXPECT_EQ(row("group,groups", "dw,"), layers(64));
  EXPECT_NE(row("groups", "many").find("groups is 'many'"), string::npos);
  EXPECT_NE(row("group,groups", "dw,32").find("but groups is 32"), string::npos);
  EXPECT_NE(row("name", "dw").find("no column 'group'"), string::npos);
}

TEST(Layers, ThatRepeatAreFoundAmongAsManyAsMayBe) {
  string rows;
  for (int i = 0; i < KILN_LAYERS_MAX_COUNT; i++) {
    rows += "1,8,8," + std::to_string(i * 61 % KILN_LAYERS_MAX_COUNT + 1) + ",3,1\n";
  }
  const string once = "group,input_channels,output_channels,size,kernel,stride\n" + rows;
  EXPECT_EQ(std::ranges::count(Parse(once), '\n'), KILN_LAYERS_MAX_COUNT);
  EXPECT_TRUE(Parse(once + rows) == Parse(once));
  EXPECT_NE(Parse(once + "1,8,8,1,5,1").find("limit of 4096"), string::npos);
}

TEST(Layers, AreRefusedByLineAndCause) {
  const string csv = Sample("layers.csv");
  const std::pair<string, const char*> cases[] = {
      {"hello\n", "holds no layer"},
      {Replace(Sample("layers.log"), "groups=6", "groups=4"), "line 4: 4 groups do not divide"},
      {Replace(Sample("layers.log"), "kernel=5x3", "kern"), "line 4: expected kernel=HxW"},
      {Replace(csv, "stride", "step"), "line 1: the header has no column 'stride'"},
      {Replace(csv, "9,7", "9,7.5"), "line 3: width is '7.5'"},
      {Replace(csv, "5,2,", "5,0,"), "line 3: stride is '0'"},
      {Replace(csv, "stem\"", "stem"), "never closed"},
      {csv + "dense3,8,16", "line 5: height is missing"}};
  for (const auto& [text, cause] : cases)
    EXPECT_NE(Parse(text).find(cause), string::npos) << Parse(text);
}

// ---- Tuning a module of planted kernels, which double an array

struct Arguments {
  size_t length;
  const float* input;
  float* output;
};

template <int kRepeats>
void Right(const Arguments* args) {
  volatile float* output = args->output;
  for (int repeat = 0; repeat < kRepeats; repeat++) {
    for (size_t i = 0; i < args->length; i++) output[i] = 2 * args->input[i];
  }
}
void Lazy(const Arguments* args) { args->output[0] = 2 * args->input[0]; }
void LazyWhenLong(const Arguments* args) { (args->length > 100 ? Lazy : Right<1>)(args); }
void Crashing(const Arguments* /*args*/) { std::abort(); }

kiln_kernel Row(const char* name, void (*function)(const Arguments*), uint32_t default_kinds = 0) {
  return {name,
          "twice",
          "twice",
          "twice",
          "scalar",
          "",
          "",
          1,
          1,
          default_kinds,
          reinterpret_cast<void (*)()>(function)};
}

void Prepare(kiln_case* test) {
  auto* args = static_cast<Arguments*>(kiln_case_arguments(test, sizeof(Arguments)));
  const size_t length = test->shape[0];
  *args = {length, kiln_case_floats(test, length), kiln_case_output(test, length)};
  for (size_t i = 0; i < length; i++) kiln_case_expect(test, i, 2.0 * args->input[i], 0);
}

void Call(const kiln_kernel* kernel, const void* args) {
  reinterpret_cast<void (*)(const Arguments*)>(kernel->function)(
      static_cast<const Arguments*>(args));
}

class Tune : public Profile {
 protected:
  // Returns the kernel that the new profile gives, with the reason.
  string Run(const std::vector<kiln_kernel>& kernels) {
    static const size_t samples[][KILN_MAX_DIMENSIONS] = {{2000}};
    static const kiln_shape_kind kind = {"general", 1, samples};
    static const char* const dimension = "length";
    static const kiln_operation operations[2] = {
        {"twice",
         "twice",
         "twice",
         {},
         1,
         &dimension,
         1,
         &kind,
         [](const kiln_table_info*, const size_t*) { return size_t{0}; }}};
    static const kiln_harness harnesses[2] = {{"twice", Prepare, Call, {{1, 9}}}};
    std::vector<const kiln_kernel*> rows(kernels.size() + 1);
    for (size_t i = 0; i < kernels.size(); i++) rows[i] = &kernels[i];
    const kiln_kernel* const* const groups[] = {rows.data(), nullptr};
    const kiln_module module = {"planted", operations, groups};
    const char* words[] = {"kiln", "tune", "--operation", "twice", "--output", path(), nullptr};
    testing::internal::CaptureStderr();
    EXPECT_EQ(kiln_cli_main(6, const_cast<char**>(words), &module, harnesses), 0);
    report_ = testing::internal::GetCapturedStderr();
    const kiln_module* const modules[] = {&module, nullptr};
    const Table table = MakeTable({.profile = path(), .modules = modules});
    const kiln_choice* choice = Choice(table, "twice", "general");
    return string(choice->kernel->name) + " " + choice->reason;
  }
  bool Reported(const char* words) const { return report_.find(words) != string::npos; }

 private:
  string report_;
};

TEST_F(Tune, RejectsAndReportsFastButWrongKernels) {
  EXPECT_EQ(Run({Row("lazy", Lazy), Row("slow", Right<30>, 1), Row("crashing", Crashing),
                 Row("lazy_when_long", LazyWhenLong), Row("fast", Right<1>)}),
            "fast profile");
  EXPECT_TRUE(Reported("rejected lazy: length=2 output[1] is"));
  EXPECT_TRUE(Reported("rejected crashing: crashed"));
  EXPECT_TRUE(Reported("rejected lazy_when_long: length=2000"));
}

TEST_F(Tune, ReplacesAWrongDefaultByASlowerKernel) {
  EXPECT_EQ(Run({Row("slow", Right<30>), Row("lazy", Lazy, 1)}), "slow profile");
}

TEST_F(Tune, DropsAnOlderChoiceOnceTheDefaultWins) {
  EXPECT_EQ(Run({Row("a", Right<30>, 1), Row("b", Right<1>)}), "b profile");
  EXPECT_EQ(Run({Row("a", Right<1>, 1), Row("b", Right<30>)}), "a rank");
}

}  // namespace
