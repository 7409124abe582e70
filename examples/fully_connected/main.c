// A fully connected layer with ReLU, as an operator library would build it: Kiln chooses the
// kernels, and the library owns the memory and the loops.
#include <kiln/kiln.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  size_t inputs, outputs;
  const kiln_f32_gemm_kernel* gemm;
  const float* bias;
  float packed[];
} layer;

// `weights` is [outputs][inputs], as in PyTorch, and `bias` must outlive the layer. `batch` is the
// size to choose kernels for. Returns NULL if there is no kernel or no memory.
static layer* layer_create(size_t batch, size_t inputs, size_t outputs, const float* weights,
                           const float* bias) {
  kiln_f32_gemm_set set;
  if (kiln_select_f32_gemm_set(NULL, batch, outputs, inputs, &set) != KILN_OK) return NULL;
  layer* made = malloc(sizeof *made + set.packed_count * sizeof(float));
  if (made == NULL) return NULL;
  *made = (layer){inputs, outputs, set.gemm, bias};
  set.pack->run(&(kiln_f32_pack_kernel_args){.n = outputs,
                                             .taps = 1,
                                             .k = inputs,
                                             .weights = weights,
                                             .n_stride = inputs,
                                             .k_stride = 1,
                                             .panel = set.panel,
                                             .packed = made->packed});
  return made;
}

// To use threads, give each its own rows, in multiples of gemm->info.tile_rows.
static void layer_run(const layer* self, size_t batch, const float* input, float* output) {
  if (batch == 0) return;  // kernels check nothing
  self->gemm->run(&(kiln_f32_gemm_kernel_args){.m = batch,
                                               .n = self->outputs,
                                               .k = self->inputs,
                                               .a = input,
                                               .a_stride = self->inputs,
                                               .packed = self->packed,
                                               .bias = self->bias,
                                               .output = output,
                                               .output_stride = self->outputs,
                                               .clamp = {0, INFINITY}});
}

int main(void) {
  enum { BATCH = 7, INPUTS = 100, OUTPUTS = 37 };
  static float input[BATCH * INPUTS], weights[OUTPUTS * INPUTS], bias[OUTPUTS];
  static float output[BATCH * OUTPUTS];
  for (size_t i = 0; i < BATCH * INPUTS; i++) input[i] = sinf((float)i);
  for (size_t i = 0; i < OUTPUTS * INPUTS; i++) weights[i] = cosf((float)(i * i % 101));
  for (size_t i = 0; i < OUTPUTS; i++) bias[i] = (float)i / OUTPUTS;

  layer* dense = layer_create(BATCH, INPUTS, OUTPUTS, weights, bias);
  if (dense == NULL) {
    (void)fprintf(stderr, "cannot create the layer: %s\n", kiln_last_error());
    return 1;
  }
  layer_run(dense, BATCH, input, output);

  size_t right = 0;
  for (size_t i = 0; i < BATCH * OUTPUTS; i++) {
    double sum = bias[i % OUTPUTS];
    for (size_t k = 0; k < INPUTS; k++) {
      sum += (double)input[i / OUTPUTS * INPUTS + k] * weights[i % OUTPUTS * INPUTS + k];
    }
    right += fabs(output[i] - fmax(sum, 0)) < 1e-4;
  }
  printf("%s: %zu of %d outputs are right\n", dense->gemm->info.name, right, BATCH * OUTPUTS);
  free(dense);
  return right == BATCH * OUTPUTS ? 0 : 1;
}
