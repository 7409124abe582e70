// Times rivals against each other on a machine whose speed drifts.
#ifndef KILN_HARNESS_RACE_H
#define KILN_HARNESS_RACE_H

#include <kiln/harness.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { KILN_RACE_ROUNDS = 32 };

typedef struct {
  void (*run)(const void* context);
  const void* context;
  // The race sets the rest.
  double seconds;  // one call, in the fastest slice
  double ratio;    // the median over the rounds of its time over the first runner's
  double noise;    // half the 95% interval of `ratio`, as a share of it
  size_t calls, rounds;
  double slices[KILN_RACE_ROUNDS];
} kiln_runner;

// Gives every runner one short slice a round, and drops those that fall far behind the leader,
// except the first. Stops after KILN_RACE_ROUNDS, or sooner once `budget` seconds have passed.
void kiln_race(kiln_runner* runners, size_t count, double budget);

// Races kernels of one operation on a shape, in the same memory. Fills all of runners[0..count).
void kiln_race_kernels(const kiln_subject* subjects, size_t count, const size_t* shape,
                       double budget, kiln_runner* runners);

#ifdef __cplusplus
}
#endif

#endif  // KILN_HARNESS_RACE_H
