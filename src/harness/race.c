#include "harness/race.h"

#include <math.h>
#include <stdlib.h>

#include "harness/case.h"
#include "harness/system.h"

static const double slice_seconds = 1e-4;
static const double long_call_seconds = 3e-3;  // such a call warms its own caches
enum { FEWEST_ROUNDS = 6 };                    // the fewest that give a 95% interval

static double time_calls(const kiln_runner* runner, size_t calls) {
  const double start = kiln_seconds_now();
  for (size_t i = 0; i < calls; i++) runner->run(runner->context);
  return fmax(kiln_seconds_now() - start, 1e-9) / (double)calls;
}

static void run_slice(kiln_runner* runner) {
  if (runner->seconds < long_call_seconds) runner->run(runner->context);
  const double seconds = time_calls(runner, runner->calls);
  runner->slices[runner->rounds++] = seconds;
  runner->seconds = fmin(runner->seconds, seconds);
  runner->calls = (size_t)ceil(slice_seconds / runner->seconds);
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// Slices of one round are close in time, so their ratio cancels the drift.
static void compare_with(kiln_runner* runner, const kiln_runner* first) {
  const size_t count = runner->rounds;
  double ratios[KILN_RACE_ROUNDS];
  for (size_t i = 0; i < count; i++) ratios[i] = runner->slices[i] / first->slices[i];
  qsort(ratios, count, sizeof *ratios, ascending);
  const size_t tail = (size_t)fmax(0, (double)count / 2 - sqrt((double)count) - 0.5);
  runner->ratio = sqrt(ratios[(count - 1) / 2] * ratios[count / 2]);
  runner->noise = (ratios[count - 1 - tail] - ratios[tail]) / 2 / runner->ratio;
  // A runner that was dropped early has too few rounds for a median to outvote one slow slice.
  if (count < FEWEST_ROUNDS) runner->ratio = runner->seconds / first->seconds;
}

// How far behind the leader a runner may be and still start this round.
static double allowance(size_t round) {
  return round < 1 ? INFINITY : round < 2 ? 2.5 : round < FEWEST_ROUNDS ? 1.5 : 1.15;
}

void kiln_race(kiln_runner* runners, size_t count, double budget) {
  const double deadline = kiln_seconds_now() + budget;
  for (kiln_runner* runner = runners; runner < runners + count; runner++) {
    runner->seconds = time_calls(runner, 1);
    runner->calls = (size_t)ceil(slice_seconds / runner->seconds);
    runner->rounds = 0;
  }
  for (size_t round = 0; round < KILN_RACE_ROUNDS; round++) {
    if (round >= FEWEST_ROUNDS && kiln_seconds_now() > deadline) break;
    double leader = INFINITY;
    for (size_t i = 0; i < count; i++) leader = fmin(leader, runners[i].seconds);
    for (size_t step = 0; step < count; step++) {
      kiln_runner* runner = &runners[round % 2 ? count - 1 - step : step];
      const bool close = runner->rounds == round && runner->seconds <= leader * allowance(round);
      if (close || runner == runners) run_slice(runner);
    }
  }
  for (size_t i = 0; i < count; i++) compare_with(&runners[i], runners);
}

static void run_case(const void* test) { kiln_case_run(test); }

void kiln_race_kernels(const kiln_subject* subjects, size_t count, const size_t* shape,
                       double budget, kiln_runner* runners) {
  for (size_t i = 0; i < count; i++) {
    const kiln_case* lender = i == 0 ? NULL : runners[0].context;
    runners[i] = (kiln_runner){run_case, kiln_case_create_beside(subjects[i], shape, lender)};
  }
  kiln_race(runners, count, budget);
  for (size_t i = 0; i < count; i++) kiln_case_destroy((kiln_case*)runners[i].context);
}
