// For tests of what happens once in a process, such as making the default table.
#ifndef KILN_TEST_FRESH_PROCESS_H
#define KILN_TEST_FRESH_PROCESS_H

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

// Runs `body` in a new copy of this program, and fails if it fails or crashes there.
template <typename Body>
void InFreshProcess(Body body) {
#ifdef KILN_TEST_EMULATED
  GTEST_SKIP() << "an emulated program cannot start itself again";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // starts the program again instead of forking
  const auto run = [&] {
    for (const char* name : {"KILN_MAX_ISA", "KILN_PIN", "KILN_PROFILE"}) unsetenv(name);
    testing::TestPartResultArray failures;
    {
      const testing::ScopedFakeTestPartResultReporter reporter(&failures);
      body();
    }
    for (int i = 0; i < failures.size(); i++) std::cerr << failures.GetTestPartResult(i);
    std::exit(failures.size() != 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

#endif  // KILN_TEST_FRESH_PROCESS_H
