// Plans a layer that shares the packed weights of another.
#include "operators/conv/f32/methods.h"
#include "operators/conv/f32/planner.h"
#include "support/error.h"

static kiln_status check_same_shape(const conv_layer* a, const conv_layer* b) {
#define FIELD(name, member) {name, (size_t)a->member, (size_t)b->member}
  const struct {
    const char* name;
    size_t value, required;
  } fields[] = {FIELD("layout", layout),
                FIELD("transposed", vertical.transposed),
                FIELD("input_channels", input_channels),
                FIELD("output_channels", output_channels),
                FIELD("groups", groups),
                FIELD("kernel_height", vertical.kernel),
                FIELD("kernel_width", horizontal.kernel),
                FIELD("stride_height", vertical.stride),
                FIELD("stride_width", horizontal.stride),
                FIELD("dilation_height", vertical.dilation),
                FIELD("dilation_width", horizontal.dilation)};
#undef FIELD
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
    if (fields[i].value == fields[i].required) continue;
    return KILN_INVALID("%s is %zu; it must be %zu, as in weights_of", fields[i].name,
                        fields[i].value, fields[i].required);
  }
  return KILN_OK;
}

// NULL if the owner's kernels can take another layer's padding, and otherwise what they can.
static const char* padding_obstacle(const conv_layer* owner, const conv_layer* shape) {
  const conv_method* method = owner->method;
  if (method == &kiln_conv_pointwise || method == &kiln_conv_planar_pointwise ||
      method == &kiln_conv_dots) {
    return conv_is_pointwise(shape) ? NULL : "none";
  }
  const bool too_wide = method == &kiln_conv_planar_depthwise
                            ? !kiln_conv_fits_planar_depthwise(shape)
                            : method == &kiln_conv_depthwise &&
                                  kiln_conv_fits_fixed_depthwise(owner) &&
                                  !kiln_conv_fits_fixed_depthwise(shape);
  return too_wide ? "at most half the kernel" : NULL;
}

kiln_status kiln_conv_plan_like(const conv_layer* shape, const kiln_f32_conv_desc* desc,
                                const conv_planned* owner, conv_planned* planned) {
  conv_layer upright = owner->layer;
  if (upright.axes_swapped) kiln_conv_swap_axes(&upright);
  KILN_TRY(check_same_shape(shape, &upright));
  conv_layer like = *shape;
  if (owner->layer.axes_swapped) kiln_conv_swap_axes(&like);
  const kiln_conv2d_plan* plan = &owner->layer.plan;
  if ((desc->algorithm != KILN_CONV_AUTO && desc->algorithm != plan->algorithm) ||
      (desc->winograd_tile != 0 && desc->winograd_tile != plan->winograd_tile) ||
      (desc->block != 0 && desc->block != plan->block)) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "algorithm, winograd_tile or block forces another plan than that of "
                     "weights_of, which is %s with a tile of %zu and a block of %zu",
                     plan->method, plan->winograd_tile, plan->block);
  }
  const char* obstacle = padding_obstacle(&owner->layer, &like);
  if (obstacle != NULL) {
    return KILN_FAIL(KILN_UNSUPPORTED,
                     "the padding is %zu,%zu,%zu,%zu; weights_of is packed for %s kernels, which "
                     "take %s",
                     shape->vertical.pad_before, shape->horizontal.pad_before,
                     shape->vertical.pad_after, shape->horizontal.pad_after, plan->method,
                     obstacle);
  }
  kiln_conv_copy_planned(planned, owner);
  planned->layer.plan.reason = "shared";
  const conv_layer* spare = owner->layer.spare;
  if (spare != NULL && padding_obstacle(spare, &like) != NULL) planned->layer.spare = NULL;
  for (conv_layer* layer = &planned->layer; layer != NULL; layer = layer->spare) {
    layer->vertical = like.vertical;
    layer->horizontal = like.horizontal;
    layer->residual_last = like.residual_last;
  }
  return KILN_OK;
}
