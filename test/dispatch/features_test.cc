// How a table treats features, shown on a module whose features this test can make present.
#include <kiln/annex.h>
#include <unistd.h>

#include <fstream>

#include "support.h"

namespace {

using std::string;

// As the generator writes a row.
struct Row {
  kiln_f32_scale_kernel typed;
  kiln_kernel_annex annex;
};

bool has_quick;
const char* const kNothing[] = {nullptr};
const char* const kNeedsQuick[] = {"quick", nullptr};

// Both outrank every base level, and are the default of f32_scale_nchw. `quicker` needs `quick`.
class Features : public testing::Test {
 protected:
  Features() {
    has_quick = true;
    for (size_t i = 0; i < 2; i++) {
      Row& row = rows_[i];
      row.typed = *kiln_as_f32_scale(kiln_kernel_find("f32_scale_nchw__scalar_2"));
      row.typed.info.name = i == 0 ? "f32_scale_nchw__quick_2" : "f32_scale_nchw__quicker_2";
      row.typed.info.isa = row.annex.isa;
      row.typed.info.default_kinds = ~0u;
      row.annex = {&row.typed.info, "", sizeof row.annex};
      row.annex.features = list_;
      std::memcpy(row.annex.isa, features_[i].name, std::strlen(features_[i].name));
    }
  }

  kiln_status Create(kiln_table_config config) {
    config.size = sizeof config;
    config.modules = modules_;
    kiln_table* table = nullptr;
    const kiln_status status = kiln_table_create_from(&config, &table);
    table_ = Table(table, kiln_table_destroy);
    return status;
  }

  // The ISA of the kernel that a new table chooses.
  string Choose(const kiln_table_config& config = {}) {
    if (Create(config) != KILN_OK) return kiln_last_error();
    return kiln_select_f32_scale(table(), KILN_NCHW, 1, 100)->info.isa;
  }

  string Obstacle(size_t row) const {
    const char* obstacle = kiln_table_obstacle(table(), kernel(row));
    EXPECT_EQ(kiln_table_allows(table(), kernel(row)), obstacle == nullptr);
    return obstacle != nullptr ? obstacle : "";
  }

  static string Base() { return kiln_table_describe(nullptr)->isa; }
  static string Usual() { return kiln_select_f32_scale(nullptr, KILN_NCHW, 1, 100)->info.isa; }
  const kiln_table* table() const { return table_.get(); }
  const kiln_kernel* kernel(size_t row) const { return &rows_[row].typed.info; }
  kiln_feature& feature(size_t index) { return features_[index]; }
  kiln_kernel_annex& annex(size_t row) { return rows_[row].annex; }

 private:
  kiln_feature features_[2] = {
      {sizeof(kiln_feature), "quick", "scalar", kNothing, 9000, [] { return has_quick; }},
      {sizeof(kiln_feature), "quicker", "scalar", kNeedsQuick, 9001, [] { return true; }}};
  const kiln_feature* list_[3] = {&features_[0], &features_[1]};
  Row rows_[2] = {};
  const kiln_kernel* kernels_[3] = {&rows_[0].typed.info, &rows_[1].typed.info};
  const kiln_kernel* const* groups_[2] = {kernels_};
  kiln_operation operations_[1] = {};
  kiln_module module_ = {"own", operations_, groups_};
  const kiln_module* modules_[2] = {&module_};
  Table table_;
};

TEST_F(Features, WinByTheirOwnRankAndChangeNothingElse) {
  EXPECT_EQ(Choose(), "quicker");
  EXPECT_EQ(kiln_table_describe(table())->isa, Base());
  EXPECT_EQ(kiln_table_describe(table())->lanes, kiln_table_describe(nullptr)->lanes);
  for (size_t i = 0; const kiln_choice* choice = kiln_table_choice_at(table(), i); i++) {
    if (string(choice->operation->name) == "f32_scale_nchw") continue;
    EXPECT_EQ(choice->kernel, kiln_table_choice_at(nullptr, i)->kernel);
  }
  feature(1).rank = 8999;
  EXPECT_EQ(Choose(), "quick");
  feature(0).rank = feature(1).rank = 1;  // above scalar alone
  EXPECT_EQ(Choose(), Usual() == "scalar" ? "quicker" : Usual());
}

TEST_F(Features, AreAbsentWithoutTheirOwnTestTheirNeedsOrTheirBase) {
  EXPECT_TRUE(kiln_kernel_supported(kernel(1)));
  EXPECT_STREQ(kiln_kernel_base(kernel(1)), "scalar");
  has_quick = false;
  EXPECT_EQ(Choose(), Usual());
  EXPECT_EQ(Obstacle(1), "this CPU lacks the ISA");
  EXPECT_FALSE(kiln_kernel_supported(kernel(0)) || kiln_kernel_supported(kernel(1)));
  has_quick = true;
  feature(1).base = "mmx";
  EXPECT_EQ(Choose(), "quick");
  EXPECT_FALSE(kiln_kernel_supported(kernel(1)));
}

TEST_F(Features, AreAdmittedWithTheirBase) {
  if (Base() == "scalar") GTEST_SKIP() << "this build has only scalar kernels";
  feature(1).base = kiln_table_describe(nullptr)->isa;
  EXPECT_EQ(Choose({.max_isa = feature(1).base}), "quicker");
  EXPECT_EQ(Choose({.max_isa = "scalar"}), "quick");
  EXPECT_EQ(Obstacle(1), "above KILN_MAX_ISA");
}

TEST_F(Features, TurnOffByNameWithAllThatNeedThem) {
  EXPECT_EQ(Choose({.disable = " Quicker,,\n"}), "quick");
  EXPECT_EQ(Obstacle(1), "turned off by KILN_DISABLE");
  EXPECT_EQ(Choose({.disable = "quick"}), Usual());
  EXPECT_EQ(Obstacle(1), "KILN_DISABLE turns off what it needs");
  EXPECT_TRUE(kiln_kernel_supported(kernel(1)));
  EXPECT_TRUE(Refused(Create({.disable = "quick", .pins = kernel(0)->name}), "is turned off",
                      KILN_UNSUPPORTED));
  for (const char* wrong : {"qui", "quick,scalar"}) {
    EXPECT_TRUE(Refused(Create({.disable = wrong}), " quick quicker"));
  }
}

TEST_F(Features, AreListedAfterKilnsOwnWithTheirState) {
  size_t own = 0;
  while (kiln_table_feature_at(nullptr, own) != nullptr) own++;
  ASSERT_OK(Create({.disable = "quicker"}));
  const kiln_feature_state* quick = kiln_table_feature_at(table(), own);
  const kiln_feature_state* quicker = kiln_table_feature_at(table(), own + 1);
  EXPECT_STREQ(quicker->name, "quicker");
  EXPECT_TRUE(quick->found && !quick->obstacle && quicker->found && quicker->obstacle);
  EXPECT_EQ(kiln_table_feature_at(table(), own + 2), nullptr);
  EXPECT_FALSE(kiln_table_allows(nullptr, kernel(0)));
}

TEST_F(Features, ThatAreOffCostAProfileOnlyTheirOwnLines) {
  const string path = testing::TempDir() + "kiln_features_" + std::to_string(getpid());
  std::ofstream(path) << "kiln-profile 1\n[" << kiln_table_describe(nullptr)->cpu.name << " / "
                      << Base() << "]\nf32_scale_nchw general -> f32_scale_nchw__quick_2\n"
                      << "f32_scale_nhwc general -> f32_scale_nhwc__scalar_2\n";
  EXPECT_EQ(Choose({.profile = path.c_str()}), "quick");
  EXPECT_EQ(Choose({.disable = "quick", .profile = path.c_str()}), Usual());
  unlink(path.c_str());
  EXPECT_STREQ(kiln_select_f32_scale(table(), KILN_NHWC, 9, 9)->info.name,
               "f32_scale_nhwc__scalar_2");
  const string words = kiln_table_describe(table())->profile;
  EXPECT_TRUE(words.find("1 entry") != string::npos && words.find("1 set aside") != string::npos);
}

// The row of an older module may have its ISA's name just where an annex would.
TEST_F(Features, ComeOnlyFromAnAnnexThatPointsBackAtItsRow) {
  annex(0).panel = 8;
  EXPECT_EQ(kiln_kernel_panel(kernel(0)), 8u);
  annex(0).row = kernel(1);
  EXPECT_EQ(kiln_kernel_panel(kernel(0)), 0u);
  EXPECT_FALSE(kiln_kernel_supported(kernel(0)));
}

TEST(Config, MustGiveItsSize) {
  const kiln_table_config config = {};
  kiln_table* table = nullptr;
  EXPECT_TRUE(Refused(kiln_table_create_from(&config, &table), "config.size is 0"));
}

}  // namespace
