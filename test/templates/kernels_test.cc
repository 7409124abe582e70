// Every kernel in the registry against its family's harness.
#include <gtest/gtest.h>
#include <kiln/harness.h>
#include <kiln/kiln.h>

namespace {

class Kernel : public testing::TestWithParam<size_t> {};

TEST_P(Kernel, MatchesItsReference) {
  const kiln_kernel* kernel = kiln_kernel_at(GetParam());
  kiln_table_request_tiles(nullptr);
  if (!kiln_kernel_supported(kernel)) GTEST_SKIP() << "this CPU lacks " << kernel->isa;
  const kiln_verdict verdict = kiln_check_kernel(kiln_subject_of(nullptr, kernel, nullptr));
  EXPECT_TRUE(verdict.passed) << verdict.failure;
  EXPECT_GT(verdict.cases, 0u);
}

INSTANTIATE_TEST_SUITE_P(Registry, Kernel, testing::Range<size_t>(0, kiln_kernel_count()),
                         [](const auto& test) { return kiln_kernel_at(test.param)->name; });

}  // namespace
