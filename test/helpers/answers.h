// Holds an operator's output to answers that each have an error bound.
#ifndef KILN_TEST_ANSWERS_H
#define KILN_TEST_ANSWERS_H

#include <functional>

#include "support.h"

using Floats = Guarded<float>;

struct Answer {
  double value, bound = 0;
};

// The error as a share of its bound.
inline double Share(float got, Answer answer) {
  if (got == answer.value || (std::isnan(got) && std::isnan(answer.value))) return 0;
  if (!std::isfinite(got) || !std::isfinite(answer.value)) return INFINITY;
  return std::fabs(got - answer.value) / answer.bound;
}

inline void Spoil(const Floats& values, Random& random) {
  if (!random.OneIn(3)) return;
  for (const float special : {NAN, INFINITY, -INFINITY}) {
    if (random.OneIn(2)) values[random.Between(0, values.size() - 1)] = special;
  }
}

class AnswerTest : public CeilingTest {
 protected:
  static void ForSeeds(uint32_t count, const std::function<void(Random&)>& test) {
    for (uint32_t seed = 0; seed < Draws(count) && !HasFailure(); seed++) {
      SCOPED_TRACE(seed);
      Random random(seed);
      test(random);
    }
  }

  // The operator gives the answers, and then the same bits on several threads.
  template <typename Args>
  void Check(kiln_status (*run)(const kiln_table*, const Args*), Args args,
             const std::vector<Answer>& answers, Random& random) {
    const kiln_threads threads = BackwardThreads(random.Between(2, 7));
    CheckOutput(args.output, answers, [&](bool threaded) {
      args.threads = threaded ? &threads : nullptr;
      return run(table(), &args);
    });
  }

 private:
  static void CheckOutput(float* output, const std::vector<Answer>& answers,
                          const std::function<kiln_status(bool)>& run) {
    const std::vector<float> before(output, output + answers.size());
    ASSERT_OK(run(false));
    const std::vector<float> serial(output, output + answers.size());
    for (size_t i = 0; i < answers.size(); i++) {
      if (Share(serial[i], answers[i]) <= 1) continue;
      FAIL() << "output[" << i << "] is " << serial[i] << ", not " << answers[i].value;
    }
    std::copy(before.begin(), before.end(), output);
    ASSERT_OK(run(true));
    ASSERT_EQ(std::memcmp(output, serial.data(), serial.size() * sizeof(float)), 0);
  }
};

#endif  // KILN_TEST_ANSWERS_H
