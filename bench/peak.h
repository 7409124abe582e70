// A loop that does nothing but multiply and add. Each ISA has a list of them, which ends at NULL.
#ifndef KILN_BENCH_PEAK_H
#define KILN_BENCH_PEAK_H

typedef struct {
  const char* type;
  // Returns the operations done. `values` holds 64 floats of magnitude 1 or so, and takes the
  // result.
  double (*run)(float* values);
} kiln_peak;

#endif  // KILN_BENCH_PEAK_H
