// Spoils one field of an operator's good arguments at a time.
#ifndef KILN_TEST_REFUSAL_H
#define KILN_TEST_REFUSAL_H

#include "support.h"

// Holds good arguments. Calling it runs the operator on them as they stand, and then restores them.
template <typename Args>
class Trial : public Args {
 public:
  Trial(kiln_status (*run)(const kiln_table*, const Args*), const Args& good)
      : Args(good), run_(run), good_(good) {
    EXPECT_TRUE(Refused(run(nullptr, nullptr), "args is NULL"));
  }
  kiln_status operator()() {
    // Not std::exchange, with which gcc 12 drops a change that repeats the one before.
    const Args spoilt = *this;
    std::memcpy(static_cast<Args*>(this), &good_, sizeof good_);
    return run_(nullptr, &spoilt);
  }

 private:
  kiln_status (*run_)(const kiln_table*, const Args*);
  Args good_;
};

inline void ExpectRefused(kiln_status status, const char* words, const char* change) {
  EXPECT_TRUE(Refused(status, words)) << change;
}

// `change` alters a Trial named `args`.
#define EXPECT_REFUSED(change, words) ((void)(change), ExpectRefused(args(), words, #change))

// C callers can store any integer in an enum, which C++ has no cast for.
template <typename Enum>
void SetEnum(Enum& field, int value) {
  static_assert(sizeof field == sizeof value);
  std::memcpy(&field, &value, sizeof value);
}

inline constexpr kiln_threads kThreadsWithoutRun = {2};

#endif  // KILN_TEST_REFUSAL_H
