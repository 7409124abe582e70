#include <float.h>
#include <kiln/harness.h>
#include <kiln/kernels/f32_activation.h>
#include <math.h>

// Random values of a random size, perhaps in the output's place.
static float* make_input(kiln_case* test, float* output, size_t count) {
  float* input = kiln_case_pick(test, 3) == 1 ? output : kiln_case_floats(test, count);
  const float sizes[] = {6, 0.01f, 1, 30, 200};
  const float size = sizes[kiln_case_pick(test, sizeof sizes / sizeof *sizes)];
  for (size_t i = 0; i < count; i++) input[i] *= size;
  kiln_case_spoil(test, input, count);
  return input;
}

// x * gate, where a closed gate stops even an infinity.
static double gated(double x, double gate) { return gate == 0 && !isnan(x) ? 0 : x * gate; }

static double activate(kiln_activation f, double x) {
  switch (f.op) {
    case KILN_CLAMP:
      return kiln_clamped(x, (kiln_clamp){f.alpha, f.beta});
    case KILN_LEAKY_RELU:
      return (float)gated(x, x < 0 ? f.alpha : 1);
    case KILN_HARDSWISH:
      return gated(x, fmin(fmax(x + 3, 0), 6) / 6);
    case KILN_SIGMOID:
      return 1 / (1 + exp(-x));
    case KILN_SILU:
      return gated(x, 1 / (1 + exp(-x)));
    case KILN_TANH:
      return tanh(x);
    case KILN_GELU:
      return gated(x, erfc(-x / sqrt(2)) / 2);
    case KILN_HARD_SIGMOID:
      return kiln_clamped(f.alpha * x + f.beta, (kiln_clamp){0, 1});
    case KILN_GELU_TANH:
      return gated(x, (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x))) / 2);
    case KILN_ERF:
      return erf(x);
    case KILN_EXP:
      return exp(x) > FLT_MAX ? INFINITY : exp(x);
    case KILN_LOGARITHM:
      return log(x);
    case KILN_SQRT:
      return (float)sqrt(x);
    case KILN_RSQRT:
      return 1 / sqrt(x);
    default:
      return f.alpha * x + f.beta;
  }
}

static double error_bound(kiln_activation f, double x) {
  if (!isfinite(x) || f.op <= KILN_LEAKY_RELU || f.op == KILN_SQRT) return 1e-35;
  if (f.op == KILN_HARD_SIGMOID || f.op == KILN_AFFINE) {
    return 1.2e-7 * (fabs(f.alpha * x) + fabsf(f.beta));
  }
  if (f.op == KILN_GELU || f.op == KILN_GELU_TANH) return 2e-7 * fabs(x) + 1e-35;
  return 4e-7 * fabs(activate(f, x)) + 1e-35;
}

static kiln_activation make_function(kiln_case* test) {
  const kiln_unary_op op = (kiln_unary_op)test->keys[0];
  const kiln_clamp clamp = kiln_case_clamp(test);
  if (op == KILN_CLAMP) return (kiln_activation){op, clamp.min, clamp.max};
  const float slope = (float)kiln_case_pick(test, 4) * 0.75f - 0.75f;
  if (op == KILN_LEAKY_RELU) return (kiln_activation){op, slope, 0};
  if (op != KILN_HARD_SIGMOID && op != KILN_AFFINE) return (kiln_activation){op, 0, 0};
  return (kiln_activation){op, slope + 0.2f, 0.4f};
}

void kiln_prepare_f32_unary(kiln_case* test) {
  kiln_f32_unary_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t length = args->length = test->shape[0];
  args->output = kiln_case_output(test, length);
  args->input = make_input(test, args->output, length);
  const kiln_activation f = make_function(test);
  args->clamp = f.op == KILN_CLAMP ? (kiln_clamp){f.alpha, f.beta} : kiln_case_clamp(test);
  args->slope = f.op == KILN_LEAKY_RELU ? f.alpha : 0.5f;
  test->bytes = 8.0 * (double)length;
  if (test->timing) return;

  for (size_t i = 0; i < length; i++) {
    kiln_case_expect(test, i, activate(f, args->input[i]), error_bound(f, args->input[i]));
  }
}

// An input with a stride of its own, or the output itself.
static const float* make_matrix(kiln_case* test, float* output, size_t output_stride,
                                size_t* stride) {
  const size_t rows = test->shape[0], length = test->shape[1];
  *stride = output_stride;
  if (kiln_case_pick(test, 3) == 1) return output;
  *stride = kiln_case_pick(test, 5) == 1 ? 0 : length + kiln_case_pick(test, 3);
  const size_t count = (rows - 1) * *stride + length;
  return make_input(test, kiln_case_floats(test, count), count);
}

// The scales of `before` and `after` are powers of two, so that they round alike on every ISA.
static void expect_activated(kiln_case* test, const kiln_f32_activate_kernel_args* args,
                             kiln_activation f, size_t row, size_t column) {
  const float residual = args->residual ? args->residual[row * args->residual_stride + column] : 0;
  float x = args->input[row * args->input_stride + column];
  if (!args->residual_last) x += residual;
  if (args->before != NULL) x = x * args->before->alpha + args->before->beta;
  double y = activate(f, x), bound = error_bound(f, x);
  if (args->after != NULL) {
    y = y * args->after->alpha + args->after->beta;
    bound += 6e-8 * fabs(y);
  }
  if (args->residual_last) {
    y += residual;
    bound += 6e-8 * fabs(y);
  }
  kiln_case_expect(test, row * args->output_stride + column, y, bound);
}

void kiln_prepare_f32_activate(kiln_case* test) {
  static const kiln_activation before = {KILN_AFFINE, 2, -0.3f}, after = {KILN_AFFINE, -0.5f, 0.7f};
  kiln_f32_activate_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  const size_t stride = args->output_stride = length + kiln_case_pick(test, 3);
  args->output = kiln_case_output(test, (rows - 1) * stride + length);
  args->input = make_matrix(test, args->output, stride, &args->input_stride);
  if (kiln_case_pick(test, 2) == 1) {
    args->residual = make_matrix(test, args->output, stride, &args->residual_stride);
  }
  args->residual_last = kiln_case_pick(test, 2) == 1;
  if (kiln_case_pick(test, 3) == 1) args->before = &before;
  if (kiln_case_pick(test, 3) == 1) args->after = &after;
  const kiln_activation f = make_function(test);
  args->alpha = f.alpha;
  args->beta = f.beta;
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t i = 0; i < rows * length; i++)
    expect_activated(test, args, f, i / length, i % length);
}

// Exponents with a short cut, other whole ones, and whatever was there.
static const float* make_exponents(kiln_case* test, size_t count) {
  static const float chosen[] = {2, 3, 1, -1, 0.5f, -0.5f, 0, 4, -3};
  enum { CHOSEN = sizeof chosen / sizeof *chosen };
  float* exponents = make_input(test, kiln_case_floats(test, count), count);
  for (size_t i = 0; i < count && !test->timing; i++) {
    const size_t pick = kiln_case_pick(test, CHOSEN + 5);
    if (pick < CHOSEN) exponents[i] = chosen[pick];
  }
  return exponents;
}

void kiln_prepare_f32_power(kiln_case* test) {
  kiln_f32_power_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  const size_t b_length = test->keys[0] != 0 ? 1 : length;
  const size_t stride = args->output_stride = length + kiln_case_pick(test, 3);
  args->output = kiln_case_output(test, (rows - 1) * stride + length);
  args->a = make_matrix(test, args->output, stride, &args->a_stride);
  args->b_stride = b_length + kiln_case_pick(test, 3);
  args->b = make_exponents(test, (rows - 1) * args->b_stride + b_length);
  args->clamp = kiln_case_clamp(test);
  test->bytes = 4.0 * (double)(rows * (2 * length + b_length));
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++) {
    for (size_t i = 0; i < length; i++) {
      const double b = args->b[row * args->b_stride + i % b_length];
      double y = pow(args->a[row * args->a_stride + i], b);
      if (fabs(y) > FLT_MAX) y *= INFINITY;
      const double bound = isfinite(b * y) ? (4e-7 + 1e-7 * fabs(b)) * fabs(y) : 0;
      kiln_case_expect(test, row * stride + i, kiln_clamped(y, args->clamp), bound + 1e-35);
    }
  }
}

static void expect_softmax(kiln_case* test, const float* input, size_t first, size_t count,
                           size_t step) {
  const size_t end = first + count * step;
  double largest = -INFINITY;
  double sum = 0;
  // Not fmax, whose loop crashes the vectoriser of gcc 12 for AArch64.
  for (size_t i = first; i < end; i += step) largest = input[i] > largest ? input[i] : largest;
  for (size_t i = first; i < end; i += step) sum += exp(input[i] - largest);
  for (size_t i = first; i < end; i += step) {
    const double answer = exp(input[i] - largest) / sum;
    kiln_case_expect(test, i, answer, answer * (2e-6 + 6e-8 * (largest - input[i])) + 1e-35);
  }
}

void kiln_prepare_f32_softmax(kiln_case* test) {
  kiln_f32_softmax_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t length = args->length = test->shape[1];
  // Short rows may be taken many at a time, and the last such block may be full.
  size_t rows = test->shape[0] + (length < 48 ? kiln_case_pick(test, 140) : 0);
  if (length < 48 && kiln_case_pick(test, 2) == 1) rows += 16 - rows % 16;
  if (length <= 2 && !test->timing) rows |= 1;  // these fill vectors, and must leave a tail
  args->rows = rows;
  args->output = kiln_case_output(test, rows * length);
  args->input = make_input(test, args->output, rows * length);
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t row = 0; row < rows; row++)
    expect_softmax(test, args->input, row * length, length, 1);
}

void kiln_prepare_f32_softmax_columns(kiln_case* test) {
  kiln_f32_softmax_columns_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t length = args->length = test->shape[1];
  // A few columns may be taken as one long row.
  const size_t rows = args->rows = test->shape[0] + (length <= 8 ? kiln_case_pick(test, 40) : 0);
  args->stride = length + kiln_case_pick(test, 2) * (1 + kiln_case_pick(test, 2));
  const size_t count = (rows - 1) * args->stride + length;
  args->output = kiln_case_output(test, count);
  // The gaps between rows must keep the values that they were made with.
  args->input = make_input(
      test, args->stride == length ? args->output : kiln_case_floats(test, count), count);
  test->bytes = 8.0 * (double)(rows * length);
  if (test->timing) return;

  for (size_t i = 0; i < length; i++) expect_softmax(test, args->input, i, rows, args->stride);
}

// The score of one place, after the gain, the cap and the masks. `slack` bounds its error.
// What a running softmax and attention do to a score.
typedef struct {
  const uint8_t* keep;
  const float* add;
  size_t keep_stride, add_stride;
  float cap, fill;
} score_masks;

static double masked_score(score_masks masks, double x, size_t row, size_t i, double* slack) {
  if (masks.cap != 0) x = masks.cap * tanh(x / masks.cap);
  if (masks.keep != NULL && masks.keep[row * masks.keep_stride + i] == 0) x = masks.fill;
  const double term = masks.add != NULL ? masks.add[row * masks.add_stride + i] : 0;
  if (isfinite(x + term)) *slack = fmax(*slack, 6e-7 * (fabs(x) + fabs(term)));
  return x + term;
}

static double adjusted_score(const kiln_f32_softmax_running_kernel_args* args, size_t row, size_t i,
                             double* slack) {
  const score_masks masks = {args->keep,       args->add, args->keep_stride,
                             args->add_stride, args->cap, args->fill};
  const double x = (double)args->gain * args->scores[row * args->scores_stride + i];
  return masked_score(masks, x, row, i, slack);
}

static void expect_running_row(kiln_case* test, const kiln_f32_softmax_running_kernel_args* args,
                               size_t row) {
  const ptrdiff_t shift = (ptrdiff_t)row * args->slope;
  double largest = args->largest[row], slack = 0;
  for (ptrdiff_t i = 0; i < (ptrdiff_t)args->length; i++) {
    if (i < args->first + shift || i >= args->end + shift) continue;
    const double x = adjusted_score(args, row, (size_t)i, &slack);
    largest = x > largest ? x : largest;
  }
  const double from = isfinite(largest) ? largest : 0, share = 6e-6 + 2 * args->rate * slack;
  const double decay = exp(args->rate * (args->largest[row] - from));
  double sum = args->sum[row] * decay;
  for (ptrdiff_t i = 0; i < (ptrdiff_t)args->length; i++) {
    const bool is_seen = i >= args->first + shift && i < args->end + shift;
    const double x = is_seen ? adjusted_score(args, row, (size_t)i, &slack) : -INFINITY;
    const double term = exp(args->rate * (x - from));
    kiln_case_expect(test, row * args->scores_stride + (size_t)i, term, share * term);
    sum += term;
  }
  kiln_case_expect_at(test, args->largest + row, largest, slack);
  kiln_case_expect_at(test, args->decay + row, decay, share * decay);
  kiln_case_expect_at(test, args->sum + row, sum, share * sum);
}

static score_masks pick_masks(kiln_case* test, size_t rows, size_t length) {
  score_masks masks = {NULL};
  masks.cap = kiln_case_pick(test, 3) == 1 ? 2 : 0;
  masks.fill = kiln_case_pick(test, 2) == 1 ? -4 : -INFINITY;
  masks.keep_stride = kiln_case_pick(test, 2) * (length + 1);
  masks.add_stride = kiln_case_pick(test, 2) * (length + 2);
  if (kiln_case_pick(test, 2) == 1) {
    const size_t count = (rows - 1) * masks.keep_stride + length;
    uint8_t* keep = kiln_case_bytes(test, count);
    for (size_t i = 0; i < count; i++) keep[i] &= 0x81;
    masks.keep = keep;
  }
  if (kiln_case_pick(test, 2) == 1) {
    const size_t count = (rows - 1) * masks.add_stride + length;
    float* add = kiln_case_floats(test, count);
    for (size_t i = 0; i < count; i++) add[i] = add[i] < -0.8f ? -INFINITY : add[i];
    masks.add = add;
  }
  return masks;
}

static void pick_span(kiln_case* test, size_t length, ptrdiff_t* first, ptrdiff_t* end,
                      ptrdiff_t* slope) {
  *end = (ptrdiff_t)length;
  if (kiln_case_pick(test, 2) == 0) return;
  *slope = (ptrdiff_t)kiln_case_pick(test, 2);
  *end = (ptrdiff_t)kiln_case_pick(test, length + 8) - 4;
  *first = *end + 1 - (ptrdiff_t)kiln_case_pick(test, 2 * length + 8);
}

void kiln_prepare_f32_softmax_running(kiln_case* test) {
  kiln_f32_softmax_running_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->rows = test->shape[0];
  const size_t length = args->length = test->shape[1];
  args->scores_stride = length + kiln_case_pick(test, 3);
  args->scores = kiln_case_output(test, (rows - 1) * args->scores_stride + length);
  args->largest = kiln_case_output(test, rows);
  args->sum = kiln_case_output(test, rows);
  args->decay = kiln_case_output(test, rows);
  args->gain = 1;
  args->rate = kiln_case_pick(test, 2) == 1 ? 2.5f : 0.125f;
  if (kiln_case_pick(test, 2) == 1) {
    const score_masks masks = pick_masks(test, rows, length);
    args->keep = masks.keep, args->keep_stride = masks.keep_stride;
    args->add = masks.add, args->add_stride = masks.add_stride;
    args->cap = masks.cap, args->fill = masks.fill;
    args->gain = kiln_case_pick(test, 2) == 1 ? -3 : 1;
  }
  pick_span(test, length, &args->first, &args->end, &args->slope);
  for (size_t row = 0; row < rows; row++) {
    const bool is_fresh = kiln_case_pick(test, 2) == 0;
    args->largest[row] = is_fresh ? -INFINITY : 2 * args->largest[row];
    args->sum[row] = is_fresh ? 0 : 2 + args->sum[row];
  }
  test->bytes = 8.0 * (double)(rows * length);
  for (size_t row = 0; row < rows && !test->timing; row++) expect_running_row(test, args, row);
}

// ---- Attention

// A band's state as if earlier keys had made it, or else rubbish, which a first call overwrites.
static void make_attention_state(kiln_case* test, kiln_f32_attention_kernel_args* args) {
  const size_t width = test->kernel->tile_columns;
  args->scaled_queries = kiln_case_floats(test, (args->head_size + 15) / 16 * 16 * width);
  args->totals = kiln_case_floats(test, (args->value_size + 15) / 16 * 16 * width);
  args->largest = kiln_case_floats(test, width);
  args->sum = kiln_case_floats(test, width);
  for (size_t i = 0; i < width; i++) args->sum[i] += 2;
  if (kiln_case_pick(test, 3) == 1) return;
  args->query = kiln_case_floats(test, (args->queries - 1) * args->query_stride + args->head_size);
}

static void expect_attention_row(kiln_case* test, const kiln_f32_attention_kernel_args* args,
                                 size_t row, double* weights) {
  const size_t width = test->kernel->tile_columns;
  const score_masks masks = {args->keep,       args->add, args->keep_stride,
                             args->add_stride, args->cap, args->fill};
  const double earlier = args->query == NULL ? exp((double)args->largest[row]) : 0;
  double sum = earlier * args->sum[row], slack = 0;
  for (size_t key = 0; key < args->keys; key++) {
    double x = 0;
    for (size_t i = 0; i < args->head_size; i++) {
      x += args->key[key * args->key_stride + i] *
           (args->query != NULL ? (double)args->scale * args->query[row * args->query_stride + i]
                                : args->scaled_queries[i * width + row]);
    }
    const ptrdiff_t place = (ptrdiff_t)key - (ptrdiff_t)row * args->slope;
    const bool is_seen = place >= args->first && place < args->end;
    sum += weights[key] = is_seen ? exp(masked_score(masks, x, row, key, &slack)) : 0;
  }
  for (size_t i = 0; i < args->value_size; i++) {
    double total = earlier * args->totals[i * width + row];
    for (size_t key = 0; key < args->keys; key++) {
      total += weights[key] * args->value[key * args->value_stride + i];
    }
    kiln_case_expect(test, row * args->output_stride + i, sum != 0 ? total / sum : args->empty,
                     3e-6 + 2 * slack);
  }
}

void kiln_prepare_f32_attention(kiln_case* test) {
  kiln_f32_attention_kernel_args* args = kiln_case_arguments(test, sizeof *args);
  const size_t rows = args->queries = (test->shape[0] - 1) % test->kernel->tile_columns + 1;
  const size_t keys = args->keys = test->shape[1];
  args->head_size = test->shape[2];
  args->value_size = args->head_size + kiln_case_pick(test, 4);
  args->query_stride = args->key_stride = args->head_size + kiln_case_pick(test, 3);
  args->value_stride = args->value_size + kiln_case_pick(test, 3);
  args->output_stride = args->value_size + kiln_case_pick(test, 3);
  args->key = kiln_case_floats(test, (keys - 1) * args->key_stride + args->head_size);
  args->value = kiln_case_floats(test, (keys - 1) * args->value_stride + args->value_size);
  args->output = kiln_case_output(test, (rows - 1) * args->output_stride + args->value_size);
  make_attention_state(test, args);
  args->scale = kiln_case_pick(test, 2) == 1 ? -1 : 0.125f;
  args->empty = (float)kiln_case_pick(test, 2);
  if (kiln_case_pick(test, 2) == 1) {
    const score_masks masks = pick_masks(test, rows, keys);
    args->keep = masks.keep, args->keep_stride = masks.keep_stride;
    args->add = masks.add, args->add_stride = masks.add_stride;
    args->cap = masks.cap, args->fill = masks.fill;
  }
  pick_span(test, keys, &args->first, &args->end, &args->slope);
  test->flops = 2.0 * (double)(rows * keys * (args->head_size + args->value_size));
  if (test->timing) return;
  double* weights = (double*)kiln_case_bytes(test, keys * sizeof *weights);
  for (size_t row = 0; row < rows; row++) expect_attention_row(test, args, row, weights);
}
