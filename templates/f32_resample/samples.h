// What the resampling kernels share.

// Unlike a + (b - a) * weight, this leaves an infinity as it is.
KILN_INLINE vf32 blend(vf32 a, vf32 a_weight, vf32 b, vf32 b_weight) {
  return vf32_fma(a, a_weight, vf32_mul(b, b_weight));
}

// The samples of one vector of a row in NCHW, lane by lane.
typedef struct {
  uint32_t first[VF32_LANES], second[VF32_LANES];
  float weight[VF32_LANES];
} sample_vector;

// A vector's window is the first column of a vector of the input that holds all its samples. If the
// input is narrower than a vector it is minus that width, and failing both it is this.
enum { FAR_APART = INT32_MIN };

// Fills in the vectors of a row, and their windows. The last column stands in for lanes past the
// end.
KILN_INLINE void split_samples(const kiln_f32_resample_kernel_args* args, bool linear,
                               sample_vector* vectors, int32_t* windows) {
  for (size_t v = 0; v * VF32_LANES < args->width; v++) {
    size_t lowest = SIZE_MAX;
    size_t highest = 0;
    for (size_t i = 0; i < VF32_LANES; i++) {
      const kiln_sample sample = args->columns[kiln_smaller(v * VF32_LANES + i, args->width - 1)];
      const size_t last = linear ? sample.second : sample.first;
      vectors[v].first[i] = sample.first;
      vectors[v].second[i] = sample.second;
      vectors[v].weight[i] = sample.weight;
      lowest = kiln_smaller(lowest, sample.first);
      highest = last > highest ? last : highest;
    }
    const bool near = highest - lowest < VF32_LANES && highest <= INT32_MAX;
    windows[v] = near ? (int32_t)kiln_smaller(lowest, args->input_width - VF32_LANES) : FAR_APART;
    if (args->input_width < VF32_LANES) windows[v] = -(int32_t)args->input_width;
  }
}

KILN_INLINE vf32 gather(const float* row, const uint32_t* columns, int32_t window) {
  if (KILN_LIKELY(window >= 0)) return vf32_gather_near(row, columns, (uint32_t)window);
  if (window == FAR_APART) return vf32_gather(row, columns);
  float widened[VF32_LANES];
  vf32_store(widened, vf32_load_tail(row, vtail_first((size_t)-window)));
  return vf32_gather_near(widened, columns, 0);
}
