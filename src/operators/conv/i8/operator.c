// The life of a kiln_i8_conv: planned, packed, run and destroyed.
#include "operators/conv/i8/operator.h"

#include <string.h>

#include "operators/conv/describe.h"
#include "operators/conv/f32/methods.h"
#include "operators/conv/i8/planner.h"
#include "operators/conv/i8/weights.h"
#include "operators/conv/run.h"
#include "operators/conv/shared.h"
#include "support/checks.h"
#include "support/memory.h"
#include "support/sized.h"

struct kiln_i8_conv {
  conv_planned planned;
  i8_arithmetic arithmetic;
  conv_shared* weights;  // the totals of each channel, and then the packed weights
};

static const kiln_kernel* select_transpose(const kiln_table* table, size_t rows, size_t columns) {
  return (const kiln_kernel*)kiln_select_bytes_transpose(table, 1, rows, columns);
}

static void transpose(const kiln_kernel* kernel, size_t rows, size_t columns, const void* input,
                      size_t input_stride, void* output, size_t output_stride) {
  ((const kiln_bytes_transpose_kernel*)kernel)
      ->run(&(kiln_bytes_transpose_kernel_args){rows, columns, input, output, input_stride,
                                                output_stride});
}

static const conv_element byte_element = {1, select_transpose, transpose};

// A descriptor, with its geometry in the form that both types check and name.
typedef struct {
  kiln_i8_conv_desc desc;
  kiln_f32_conv_desc geometry;
} conv_request;

static kiln_status read_desc(const kiln_i8_conv_desc* desc, conv_request* request) {
  KILN_READ_SIZED(request->desc, desc, block);
  const kiln_i8_conv_desc* own = &request->desc;
  request->geometry = (kiln_f32_conv_desc){.layout = own->layout,
                                           .height = own->height,
                                           .width = own->width,
                                           .input_channels = own->input_channels,
                                           .output_channels = own->output_channels,
                                           .groups = own->groups,
                                           .window = own->window,
                                           .transposed = own->transposed,
                                           .output_pad_bottom = own->output_pad_bottom,
                                           .output_pad_right = own->output_pad_right,
                                           .weight_layout = own->weight_layout,
                                           .max_packed_bytes = own->max_packed_bytes,
                                           .algorithm = own->algorithm,
                                           .winograd_tile = own->winograd_tile,
                                           .block = own->block};
  kiln_window* window = &request->geometry.window;
  window->kernel_height = kiln_max(window->kernel_height, 1);
  window->kernel_width = kiln_max(window->kernel_width, 1);
  return KILN_OK;
}

static kiln_status check_same_packing(const i8_arithmetic* own, const kiln_i8_conv* owner) {
  const i8_arithmetic* other = &owner->arithmetic;
  const conv_layer* layer = &owner->planned.layer;
  const size_t bytes = layer->output_channels * sizeof(int32_t);
  const char* field = own->input.type != other->input.type     ? "input.type"
                      : own->output.type != other->output.type ? "output.type"
                      : own->weight_type != other->weight_type ? "weight_type"
                      : memcmp(own->weight_zero_points, other->weight_zero_points, bytes) != 0
                          ? "weight_zero_points"
                          : NULL;
  if (field != NULL) return KILN_INVALID("%s differs from that of weights_of; it must not", field);
  if (own->is_simple || layer->method != &kiln_i8_conv_depthwise) return KILN_OK;
  return KILN_FAIL(KILN_UNSUPPORTED,
                   "weights_of is packed for depthwise kernels, which take no float_bias and no "
                   "scale that could take a sum past 2^30");
}

// The method's own scratch follows from the weights' packing, and the buffer from the arithmetic.
static kiln_status plan_like(const conv_layer* shape, const conv_request* request,
                             kiln_i8_conv* conv) {
  const kiln_i8_conv* owner = request->desc.weights_of;
  KILN_TRY(kiln_conv_plan_like(shape, &request->geometry, &owner->planned, &conv->planned));
  KILN_TRY(check_same_packing(&conv->arithmetic, owner));
  conv_layer* layer = &conv->planned.layer;
  if (layer->scratch_bytes != SIZE_MAX) layer->scratch_bytes -= kiln_i8_conv_buffer_bytes(layer);
  layer->epilogue = &conv->arithmetic;
  return KILN_OK;
}

// Checks a request, and fills in all of an operator but its weights.
static kiln_status plan(const kiln_table* table, const conv_request* request, bool will_pack,
                        kiln_i8_conv* conv) {
  const kiln_i8_conv_desc* desc = &request->desc;
  KILN_TRY(kiln_resolve_table(&table));
  conv_layer shape;
  KILN_TRY(kiln_conv_describe(&request->geometry, &byte_element, &shape));
  KILN_TRY(kiln_conv_check_weights(&shape, desc->weights, desc->weights_of, will_pack));
  const size_t terms = shape.taps * shape.group_inputs;
  KILN_TRY(kiln_i8_arithmetic_make(table, desc->product, shape.output_channels, terms,
                                   &conv->arithmetic));
  conv->arithmetic.weights_are_small =
      conv->arithmetic.weights_fit_i8 && desc->weights != NULL &&
      kiln_i8_weights_are_small(desc->weights, conv->arithmetic.weight_type,
                                shape.output_channels * terms);
  shape.epilogue = &conv->arithmetic;
  shape.output_element =
      kiln_type_bytes(conv->arithmetic.output.type) == 1 ? &byte_element : &kiln_conv_f32;
  if (desc->weights_of != NULL) {
    KILN_TRY(plan_like(&shape, request, conv));
  } else {
    char name[KILN_LAYER_NAME_BYTES];
    kiln_conv_name(&request->geometry, KILN_I8, name);
    KILN_TRY(kiln_i8_conv_choose(&shape, table, &request->geometry,
                                 kiln_table_find_layer(table, name), &conv->planned));
  }
  conv_layer* layer = &conv->planned.layer;
  layer->scratch_bytes = kiln_plus(layer->scratch_bytes, kiln_i8_conv_buffer_bytes(layer));
  layer->plan.kernels = layer->kernels;
  return KILN_OK;
}

static kiln_status total_weights(const conv_layer* layer, conv_weights weights,
                                 i8_weight_totals* totals) {
  const size_t count = layer->taps * layer->group_inputs;
  int16_t* line = kiln_allocate(kiln_times(count, sizeof *line), "the weights of a channel");
  if (line == NULL) return KILN_OUT_OF_MEMORY;
  for (size_t channel = 0; channel < layer->output_channels; channel++) {
    kiln_i8_gather_weights(layer, weights, channel, line);
    totals[channel] = kiln_i8_total_weights(line, count);
  }
  kiln_free(line);
  return KILN_OK;
}

static kiln_status take_weights(kiln_i8_conv* conv, const conv_request* request,
                                bool inputs_first) {
  conv_layer* layer = &conv->planned.layer;
  const size_t channels = layer->output_channels;
  if (request->desc.weights_of != NULL) {
    conv->weights = kiln_conv_share(request->desc.weights_of->weights);
    return kiln_i8_check_sums(&conv->arithmetic, (void*)conv->weights->values, channels);
  }
  const size_t totals_bytes = kiln_round_up(channels * sizeof(i8_weight_totals), KILN_CACHE_LINE);
  conv->weights = kiln_conv_allocate_shared(kiln_plus(totals_bytes, layer->plan.packed_bytes));
  if (conv->weights == NULL) return KILN_OUT_OF_MEMORY;
  layer->packed = conv->weights->values + totals_bytes;
  conv_weights weights = kiln_conv_weights(&request->geometry, layer, inputs_first);
  weights.values = request->desc.weights;
  KILN_TRY(total_weights(layer, weights, (void*)conv->weights->values));
  KILN_TRY(kiln_i8_check_sums(&conv->arithmetic, (void*)conv->weights->values, channels));
  return layer->method->pack(layer, weights);
}

kiln_status kiln_i8_conv_create_from(const kiln_table* table, const kiln_i8_conv_desc* desc,
                                     bool inputs_first, kiln_i8_conv** conv) {
  conv_request request;
  KILN_TRY(read_desc(desc, &request));
  kiln_i8_conv* made = kiln_allocate_zeroed(sizeof *made, "the operator");
  if (made == NULL) return KILN_OUT_OF_MEMORY;
  kiln_status status = plan(table, &request, true, made);
  if (status == KILN_OK) status = take_weights(made, &request, inputs_first);
  if (status != KILN_OK) {
    kiln_i8_conv_destroy(made);
    return status;
  }
  kiln_conv_log_plan(&request.geometry, KILN_I8, &made->planned.layer.plan);
  *conv = made;
  return KILN_OK;
}

const conv_layer* kiln_i8_conv_layer(const kiln_i8_conv* conv) { return &conv->planned.layer; }

// ---- kiln/i8_conv.h

kiln_status kiln_i8_conv_packed_size(const kiln_table* table, const kiln_i8_conv_desc* desc,
                                     size_t* bytes) {
  KILN_REQUIRE(bytes);
  conv_request request;
  KILN_TRY(read_desc(desc, &request));
  kiln_i8_conv draft = {0};
  const kiln_status status = plan(table, &request, false, &draft);
  kiln_i8_arithmetic_free(&draft.arithmetic);
  KILN_TRY(status);
  *bytes = request.desc.weights_of == NULL ? draft.planned.layer.plan.packed_bytes : 0;
  return KILN_OK;
}

kiln_status kiln_i8_conv_create(const kiln_table* table, const kiln_i8_conv_desc* desc,
                                kiln_i8_conv** conv) {
  KILN_REQUIRE(conv);
  *conv = NULL;
  return kiln_i8_conv_create_from(table, desc, false, conv);
}

const kiln_conv2d_plan* kiln_i8_conv_plan(const kiln_i8_conv* conv) {
  return conv != NULL ? &conv->planned.layer.plan : NULL;
}

kiln_status kiln_i8_conv_output_size(const kiln_i8_conv* conv, size_t height, size_t width,
                                     size_t* output_height, size_t* output_width) {
  KILN_REQUIRE(conv);
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  return kiln_conv_output_size(&conv->planned.layer, height, width, output_height, output_width);
}

static kiln_status read_args(const kiln_i8_conv_args* args, conv_call* call) {
  kiln_i8_conv_args own;
  KILN_READ_SIZED(own, args, threads);
  *call = CONV_CALL_OF(own);
  return KILN_OK;
}

kiln_status kiln_i8_conv_workspace_size(const kiln_i8_conv* conv, const kiln_i8_conv_args* args,
                                        size_t* bytes) {
  KILN_REQUIRE(bytes);
  KILN_REQUIRE(conv);
  conv_call call;
  KILN_TRY(read_args(args, &call));
  call.residual = conv->arithmetic.has_addition ? conv : NULL;  // only its presence counts
  return kiln_conv_workspace_size(&conv->planned.layer, &call, bytes);
}

kiln_status kiln_i8_conv_run(const kiln_i8_conv* conv, const kiln_i8_conv_args* args) {
  KILN_REQUIRE(conv);
  conv_call call;
  KILN_TRY(read_args(args, &call));
  const bool is_empty = call.batch == 0 || call.height == 0 || call.width == 0;
  if (!is_empty && (call.residual != NULL) != conv->arithmetic.has_addition) {
    return call.residual != NULL
               ? KILN_INVALID("residual is set; it must be NULL, since the product has no addition")
               : KILN_INVALID("residual is NULL; the product's addition requires it");
  }
  return kiln_conv_run(&conv->planned.layer, &call);
}

void kiln_i8_conv_destroy(kiln_i8_conv* conv) {
  if (conv == NULL) return;
  kiln_conv_release(conv->weights);
  kiln_i8_arithmetic_free(&conv->arithmetic);
  kiln_free(conv);
}
