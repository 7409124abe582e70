#include <float.h>
#include <kiln/kernels.h>
#include <kiln/quantise.h>

#include "operators/rows.h"
#include "support/checks.h"
#include "support/parallel.h"
#include "support/sized.h"

enum {
  GRAIN = 16384,        // elements worth a thread
  PATTERN_LENGTH = 512  // few interleaved channels are repeated to rows of about this length
};

// A call in either direction.
typedef struct {
  bool to_bytes;
  kiln_type type;
  size_t outer, channels, inner;
  const void* input;
  const float* scale;
  const int32_t* zero_point;
  void* output;
  const kiln_threads* threads;
} conversion;

// The same, seen as a matrix.
typedef struct {
  conversion call;
  size_t length;
  size_t period;  // of a planar tensor, the channels that its rows cycle through; otherwise 0
  const kiln_i8_quantise_kernel* quantise;
  const kiln_i8_dequantise_kernel* dequantise;
} conversion_work;

static kiln_status check_buffers(const conversion* call, size_t count) {
  const size_t float_bytes = kiln_times(count, sizeof(float));
  const kiln_buffer input = {"input (outer x channels x inner)", call->input,
                             call->to_bytes ? float_bytes : count};
  const kiln_buffer output = {"output", call->output, call->to_bytes ? count : float_bytes};
  const kiln_buffer scale = kiln_floats("scale", call->scale, call->channels);
  const kiln_buffer zero_point = {"zero_point", call->zero_point,
                                  kiln_times(call->channels, sizeof(int32_t))};
  KILN_TRY(kiln_check_buffer(input));
  KILN_TRY(kiln_check_buffer(output));
  KILN_TRY(kiln_check_buffer(scale));
  KILN_TRY(kiln_check_apart(input, output));
  KILN_TRY(kiln_check_apart(scale, output));
  return kiln_check_apart(zero_point, output);
}

static kiln_status check_channels(const conversion* call) {
  const int low = call->type == KILN_I8 ? INT8_MIN : 0;
  const int high = call->type == KILN_I8 ? INT8_MAX : UINT8_MAX;
  for (size_t c = 0; c < call->channels; c++) {
    const float scale = call->scale[c];
    if (!(scale <= FLT_MAX && (call->to_bytes ? scale > 0 : scale >= 0))) {
      return KILN_INVALID("scale[%zu] is %g; it must be finite and %s 0", c, (double)scale,
                          call->to_bytes ? "above" : "at least");
    }
    if (call->zero_point != NULL && (call->zero_point[c] < low || call->zero_point[c] > high)) {
      return KILN_INVALID("zero_point[%zu] is %ld; for this type it must be from %d to %d", c,
                          (long)call->zero_point[c], low, high);
    }
  }
  return KILN_OK;
}

static void convert_range(const void* context, size_t begin, size_t end) {
  const conversion_work* work = context;
  const conversion* call = &work->call;
  while (begin < end) {
    const kiln_rows piece = kiln_next_rows(begin, end, work->length, work->period);
    const float* scale = call->scale + piece.operand;
    const int32_t* zero_point = call->zero_point != NULL ? call->zero_point + piece.operand : NULL;
    if (call->to_bytes) {
      work->quantise->run(&(kiln_i8_quantise_kernel_args){piece.rows, piece.length,
                                                          (const float*)call->input + begin, scale,
                                                          zero_point, (char*)call->output + begin});
    } else {
      work->dequantise->run(&(kiln_i8_dequantise_kernel_args){
          piece.rows, piece.length, (const char*)call->input + begin, scale, zero_point,
          (float*)call->output + begin});
    }
    begin += piece.rows * piece.length;
  }
}

typedef struct {
  float scale[PATTERN_LENGTH];
  int32_t zero_point[PATTERN_LENGTH];
} pattern;

// Makes long rows of a tensor whose scales come round again after a few elements.
static void repeat_channels(conversion_work* work, pattern* repeated) {
  conversion* call = &work->call;
  const size_t cycle = call->channels * call->inner;
  work->length = kiln_min(PATTERN_LENGTH / cycle, call->outer) * cycle;
  for (size_t i = 0; i < cycle; i++) {
    repeated->scale[i] = call->scale[i / call->inner];
    repeated->zero_point[i] = call->zero_point != NULL ? call->zero_point[i / call->inner] : 0;
  }
  for (size_t i = cycle; i < work->length; i++) {
    repeated->scale[i] = repeated->scale[i - cycle];
    repeated->zero_point[i] = repeated->zero_point[i - cycle];
  }
  call->scale = repeated->scale;
  call->zero_point = repeated->zero_point;
}

static kiln_status convert(const kiln_table* table, conversion call) {
  KILN_TRY(kiln_resolve_table(&table));
  if (call.type != KILN_I8 && call.type != KILN_U8) {
    return KILN_INVALID("type is %d; it must be KILN_I8 or KILN_U8", (int)call.type);
  }
  KILN_TRY(kiln_check_threads(call.threads));
  const size_t count = kiln_times3(call.outer, call.channels, call.inner);
  if (count == 0) return kiln_empty_run("quantise or dequantise", "outer, channels or inner");
  KILN_TRY(check_buffers(&call, count));
  KILN_TRY(check_channels(&call));

  conversion_work work = {.call = call, .length = call.channels};
  _Alignas(KILN_CACHE_LINE) pattern repeated;
  if (call.channels > 1 && call.channels * call.inner <= PATTERN_LENGTH / 4) {
    repeat_channels(&work, &repeated);
  } else if (call.channels == 1 || call.inner > 1) {
    work.period = call.channels;
    work.length = call.channels == 1 ? count : call.inner;
  }
  const kiln_layout layout = work.period != 0 ? KILN_NCHW : KILN_NHWC;
  const size_t rows = count / work.length;
  if (call.to_bytes) {
    work.quantise = kiln_select_i8_quantise(table, call.type, layout, rows, work.length);
  } else {
    work.dequantise = kiln_select_i8_dequantise(table, call.type, layout, rows, work.length);
  }
  if (work.quantise == NULL && work.dequantise == NULL) return KILN_UNSUPPORTED;
  kiln_parallel_ranges(call.threads, count, GRAIN, convert_range, &work);
  return KILN_OK;
}

kiln_status kiln_quantise(const kiln_table* table, const kiln_quantise_args* args) {
  kiln_quantise_args own;
  KILN_READ_SIZED(own, args, threads);
  return convert(table, (conversion){true, own.type, own.outer, own.channels, own.inner, own.input,
                                     own.scale, own.zero_point, own.output, own.threads});
}

kiln_status kiln_dequantise(const kiln_table* table, const kiln_dequantise_args* args) {
  kiln_dequantise_args own;
  KILN_READ_SIZED(own, args, threads);
  return convert(table, (conversion){false, own.type, own.outer, own.channels, own.inner, own.input,
                                     own.scale, own.zero_point, own.output, own.threads});
}
