// The life of a kiln_f32_conv: planned, packed, run and destroyed.
#include "operators/conv/f32/operator.h"

#include <string.h>

#include "operators/conv/chain.h"
#include "operators/conv/describe.h"
#include "operators/conv/f32/half.h"
#include "operators/conv/f32/methods.h"
#include "operators/conv/f32/planner.h"
#include "operators/conv/run.h"
#include "operators/conv/shared.h"
#include "support/checks.h"
#include "support/memory.h"
#include "support/sized.h"

struct kiln_f32_conv {
  conv_planned planned;
  kiln_epilogue epilogue;
  conv_shared* weights;
  float *bias, *zeros;
};

static kiln_status prepare_epilogue(const kiln_table* table, const conv_request* request,
                                    kiln_epilogue* epilogue) {
  if (request->is_conv2d) return kiln_check_clamp(request->clamp, &epilogue->clamp);
  return kiln_epilogue_prepare(epilogue, table, request->desc.activations,
                               request->desc.residual_last);
}

static const void* given_weights(const conv_request* request) {
  if (request->mixed.weights != NULL) return request->mixed.weights;
  return request->desc.weights;
}

// Checks a request, and fills in all of an operator that takes no memory.
static kiln_status plan(const kiln_table* table, const conv_request* request, bool will_pack,
                        kiln_f32_conv* conv) {
  const kiln_f32_conv_desc* desc = &request->desc;
  KILN_TRY(kiln_resolve_table(&table));
  conv_layer shape;
  KILN_TRY(kiln_conv_describe(desc, &kiln_conv_f32, &shape));
  KILN_TRY(prepare_epilogue(table, request, &conv->epilogue));
  KILN_TRY(kiln_conv_check_weights(&shape, given_weights(request), desc->weights_of, will_pack));
  if (desc->weights_of != NULL) {
    KILN_TRY(kiln_conv_check_precision(request, &desc->weights_of->planned.layer));
    return kiln_conv_plan_like(&shape, desc, &desc->weights_of->planned, &conv->planned);
  }
  char name[KILN_LAYER_NAME_BYTES];
  kiln_conv_name(desc, KILN_F32, name);
  return kiln_conv_plan_request(&shape, table, request, kiln_table_find_layer(table, name),
                                &conv->planned);
}

static kiln_status take_weights(kiln_f32_conv* conv, const conv_request* request) {
  conv_layer* layer = &conv->planned.layer;
  if (request->desc.weights_of != NULL) {
    conv->weights = kiln_conv_share(request->desc.weights_of->weights);
    return KILN_OK;
  }
  conv->weights = kiln_conv_allocate_shared(layer->plan.packed_bytes);
  if (conv->weights == NULL) return KILN_OUT_OF_MEMORY;
  layer->packed = conv->weights->values;
  conv_weights weights = kiln_conv_weights(&request->desc, layer, request->inputs_first);
  weights.values = given_weights(request);
  KILN_TRY(layer->method->pack(layer, weights));
  conv_layer* spare = layer->spare;
  if (spare == NULL) return KILN_OK;
  spare->packed = (char*)layer->packed + (layer->plan.packed_bytes - spare->plan.packed_bytes);
  return spare->method->pack(spare, weights);
}

static kiln_status equip(kiln_f32_conv* conv, const conv_request* request) {
  conv_layer* layer = &conv->planned.layer;
  KILN_TRY(take_weights(conv, request));
  const size_t bias_bytes = layer->output_channels * sizeof(float);
  conv->bias = kiln_allocate_zeroed(bias_bytes, "the bias");
  if (conv->bias == NULL) return KILN_OUT_OF_MEMORY;
  if (request->desc.bias != NULL) memcpy(conv->bias, request->desc.bias, bias_bytes);
  const size_t widest = kiln_max(layer->input_channels, layer->output_channels);
  conv->zeros = kiln_allocate_zeroed(kiln_max(widest, CONV_SHORT_ROW) * sizeof(float), "padding");
  for (; layer != NULL; layer = layer->spare) {
    layer->bias = conv->bias;
    layer->padding = conv->zeros;
    layer->epilogue = &conv->epilogue;
  }
  return conv->zeros != NULL ? KILN_OK : KILN_OUT_OF_MEMORY;
}

kiln_status kiln_conv_packed_size(const kiln_table* table, const conv_request* request,
                                  size_t* bytes) {
  kiln_f32_conv draft = {0};
  KILN_TRY(plan(table, request, false, &draft));
  *bytes = request->desc.weights_of == NULL ? draft.planned.layer.plan.packed_bytes : 0;
  return KILN_OK;
}

kiln_status kiln_conv_create(const kiln_table* table, const conv_request* request,
                             kiln_f32_conv** conv) {
  kiln_f32_conv draft = {0};
  KILN_TRY(plan(table, request, true, &draft));
  kiln_f32_conv* made = kiln_allocate_zeroed(sizeof *made, "the operator");
  if (made == NULL) return KILN_OUT_OF_MEMORY;
  kiln_conv_copy_planned(&made->planned, &draft.planned);
  made->epilogue = draft.epilogue;
  const kiln_status status = equip(made, request);
  if (status != KILN_OK) {
    kiln_f32_conv_destroy(made);
    return status;
  }
  kiln_conv_log_plan(&request->desc, KILN_F32, &made->planned.layer.plan);
  *conv = made;
  return KILN_OK;
}

kiln_status kiln_conv_read_mixed(const kiln_mixed* mixed, conv_request* request) {
  kiln_mixed own;
  KILN_READ_SIZED(own, mixed, weights);
  if ((unsigned)own.precision > KILN_PRECISION_BF16X3) {
    return KILN_INVALID(
        "precision is %d; it must be KILN_PRECISION_F32, KILN_PRECISION_BF16 or "
        "KILN_PRECISION_BF16X3",
        (int)own.precision);
  }
  if (own.weights == NULL && own.weight_type != KILN_F32) {
    return KILN_INVALID("weight_type is %d, but mixed.weights is NULL", (int)own.weight_type);
  }
  if (own.weights != NULL && own.weight_type != KILN_BF16 && own.weight_type != KILN_F16) {
    return KILN_INVALID("weight_type is %d; it must be KILN_BF16 or KILN_F16",
                        (int)own.weight_type);
  }
  if (own.weights != NULL && request->desc.weights != NULL) {
    return KILN_INVALID("desc.weights and mixed.weights are both given; one must be NULL");
  }
  request->mixed = own;
  return KILN_OK;
}

conv_channels kiln_conv_channels(const kiln_f32_conv* conv) {
  return (conv_channels){conv->planned.layer.input_channels, conv->planned.layer.output_channels};
}

// ---- kiln/conv.h

static kiln_status read_desc(const kiln_f32_conv_desc* desc, conv_request* request) {
  KILN_READ_SIZED(request->desc, desc, block);
  kiln_window* window = &request->desc.window;
  window->kernel_height = kiln_max(window->kernel_height, 1);
  window->kernel_width = kiln_max(window->kernel_width, 1);
  return KILN_OK;
}

kiln_status kiln_f32_conv_packed_size(const kiln_table* table, const kiln_f32_conv_desc* desc,
                                      size_t* bytes) {
  KILN_REQUIRE(bytes);
  conv_request request = {0};
  KILN_TRY(read_desc(desc, &request));
  return kiln_conv_packed_size(table, &request, bytes);
}

kiln_status kiln_f32_conv_create_mixed(const kiln_table* table, const kiln_f32_conv_desc* desc,
                                       const kiln_mixed* mixed, kiln_f32_conv** conv) {
  KILN_REQUIRE(conv);
  *conv = NULL;
  conv_request request = {0};
  KILN_TRY(read_desc(desc, &request));
  KILN_TRY(kiln_conv_read_mixed(mixed, &request));
  if (request.mixed.weights != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED, "mixed.weights is given, which only a linear layer takes");
  }
  return kiln_conv_create(table, &request, conv);
}

kiln_status kiln_f32_conv_create(const kiln_table* table, const kiln_f32_conv_desc* desc,
                                 kiln_f32_conv** conv) {
  return kiln_f32_conv_create_mixed(table, desc, &(kiln_mixed){sizeof(kiln_mixed)}, conv);
}

const kiln_conv2d_plan* kiln_f32_conv_plan(const kiln_f32_conv* conv) {
  return conv != NULL ? &conv->planned.layer.plan : NULL;
}

kiln_status kiln_f32_conv_output_size(const kiln_f32_conv* conv, size_t height, size_t width,
                                      size_t* output_height, size_t* output_width) {
  KILN_REQUIRE(conv);
  KILN_REQUIRE(output_height);
  KILN_REQUIRE(output_width);
  return kiln_conv_output_size(&conv->planned.layer, height, width, output_height, output_width);
}

static kiln_status read_args(const kiln_f32_conv_args* args, conv_call* call) {
  kiln_f32_conv_args own;
  KILN_READ_SIZED(own, args, threads);
  *call = CONV_CALL_OF(own);
  return KILN_OK;
}

kiln_status kiln_f32_conv_workspace_size(const kiln_f32_conv* conv, const kiln_f32_conv_args* args,
                                         size_t* bytes) {
  KILN_REQUIRE(bytes);
  KILN_REQUIRE(conv);
  conv_call call;
  KILN_TRY(read_args(args, &call));
  return kiln_conv_workspace_size(&conv->planned.layer, &call, bytes);
}

kiln_status kiln_f32_conv_run(const kiln_f32_conv* conv, const kiln_f32_conv_args* args) {
  KILN_REQUIRE(conv);
  conv_call call;
  KILN_TRY(read_args(args, &call));
  return kiln_conv_run(&conv->planned.layer, &call);
}

static kiln_status read_layers(const kiln_f32_conv* const* layers, conv_chain* chain) {
  KILN_REQUIRE(layers);
  KILN_REQUIRE(layers[0]);
  for (chain->count = 0; layers[chain->count] != NULL; chain->count++) {
    if (chain->count == KILN_MAX_CHAIN) {
      return KILN_INVALID("layers has more than %d operators before its NULL", KILN_MAX_CHAIN);
    }
    chain->layers[chain->count] = &layers[chain->count]->planned.layer;
  }
  return KILN_OK;
}

kiln_status kiln_f32_conv_chain_workspace_size(const kiln_f32_conv* const* layers,
                                               const kiln_f32_conv_args* args, size_t* bytes) {
  KILN_REQUIRE(bytes);
  conv_chain chain;
  KILN_TRY(read_layers(layers, &chain));
  conv_call call;
  KILN_TRY(read_args(args, &call));
  return kiln_conv_chain_workspace_size(&chain, &call, bytes);
}

kiln_status kiln_f32_conv_chain_run(const kiln_f32_conv* const* layers,
                                    const kiln_f32_conv_args* args) {
  conv_chain chain;
  KILN_TRY(read_layers(layers, &chain));
  conv_call call;
  KILN_TRY(read_args(args, &call));
  return kiln_conv_chain_run(&chain, &call);
}

void kiln_f32_conv_destroy(kiln_f32_conv* conv) {
  if (conv == NULL) return;
  kiln_conv_release(conv->weights);
  kiln_free(conv->bias);
  kiln_free(conv->zeros);
  kiln_free(conv);
}
