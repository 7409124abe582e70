"""Convolution and linear layers on bytes, bit for bit against integer arithmetic in NumPy."""

import numpy as np
import pytest
from calls import bind, create, succeed
from judging import draw_image_size, laid_out, window_fields

TYPES = {"I8": np.int8, "U8": np.uint8, "I32": np.int32, "F32": np.float32}
F32 = np.float32


def draw_bytes(draw, type_name, *shape):
    """Any values, or only the lowest and the highest, which saturate 16-bit sums."""
    low, high = np.iinfo(TYPES[type_name]).min, np.iinfo(TYPES[type_name]).max
    choices = draw.one_of(range(low, high + 1), range(low, high + 1), [low, high], [high], [low])
    return draw.random.choice(choices, shape).astype(TYPES[type_name])


def draw_quantisation(draw, scale=None):
    type_name = draw.one_of("I8", "U8")
    scale = np.exp2(3 * draw.floats()) if scale is None else scale
    return type_name, F32(scale), int(draw_bytes(draw, type_name))


def draw_clamp(draw, type_name):
    low = np.iinfo(TYPES[type_name]).min
    return draw.one_of(None, [(low + draw.size(0, 127), low + draw.size(128, 255))])


def quantised(levels, quantisation, clamp):
    type_name, _, zero_point = quantisation
    limits = np.iinfo(TYPES[type_name])
    bounds = clamp[0] if clamp else (limits.min, limits.max)
    return np.clip(np.rint(levels).astype(np.float64) + zero_point, *bounds).astype(limits.dtype)


def dequantised(tensor, quantisation):
    return (tensor.astype(np.int32) - quantisation[2]).astype(F32) * quantisation[1]


def draw_operands(draw, channels):
    """The fields of a product that the sums depend on."""
    weight_type = draw.one_of("I8", "I8", "U8")
    zero_points = draw.one_of(
        *[np.array([128 if weight_type == "U8" else 0])] * 3,
        draw_bytes(draw, weight_type, 1),
        draw_bytes(draw, weight_type, channels),
    )
    return {
        "input": draw_quantisation(draw),
        "weight_type": weight_type,
        "weight_zero_points": zero_points.astype(np.int32),
        "zero_point_per_channel": len(zero_points) > 1,
        "bias": draw.random.integers(-30000, 30000, channels, np.int32),
    }


def draw_fusion(draw, made):
    """The fields that take requantised bytes further, the residual and the answer."""
    fields, (values, meaning) = {}, made
    if draw.one_of(False, False, True):
        meaning = draw_quantisation(draw)
        fields |= {"table": draw.pixels(256), "table_output": meaning}
        values = fields["table"][values.view(np.uint8)].view(TYPES[meaning[0]])
    if draw.one_of(True, True, False):
        return fields, None, values
    other, total = draw_quantisation(draw), draw_quantisation(draw, 2 * meaning[1])
    residual, clamp = draw_bytes(draw, other[0], *values.shape), draw_clamp(draw, total[0])
    levels = (dequantised(values, meaning) + dequantised(residual, other)) / total[1]
    fields["addition"] = [(other, total, clamp)]
    return fields, residual, quantised(levels, total, clamp)


def draw_output(draw, product, sums):
    """The rest of the product, the residual and the answer, for sums whose channels are last."""
    channels, kind = sums.shape[-1], draw.one_of(*["bytes"] * 4, "I32", "F32")
    if kind == "I32":
        return {"output": (kind,)}, None, sums.astype(np.int32)
    scales = np.exp2(draw.floats(draw.one_of(1, channels)))
    fields = {"weight_scales": scales, "scale_per_channel": len(scales) > 1}
    largest = max(np.abs(sums).max(), 1) * product["input"][1]
    output = draw_quantisation(draw, largest / draw.one_of(100, 300, 300, 1e12))
    unit = F32(1) if kind == "F32" else output[1]
    values = sums.astype(F32) * (product["input"][1] * scales / unit)
    if draw.one_of(False, False, False, True):
        fields["float_bias"] = 20 * unit * draw.floats(channels)
        values += fields["float_bias"] / unit
    if kind == "F32":
        return fields | {"output": (kind,)}, None, values
    fields |= {"output": output, "clamp": draw_clamp(draw, output[0])}
    fusion, residual, answer = draw_fusion(
        draw, (quantised(values, output, fields["clamp"]), output)
    )
    return fields | fusion, residual, answer


def centred(tensor, zero_points):
    """In doubles, which hold every sum exactly and multiply quickly."""
    return tensor.astype(np.float64) - np.reshape(zero_points, [-1] + [1] * (tensor.ndim - 1))


def tap_products(x, weights, groups):
    """[n][c][y][x] times [output][input of the group], with the output's channels last."""
    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    sums = np.einsum("ngiyx,goi->nyxgo", x, weights.reshape(groups, -1, x.shape[2]))
    return sums.reshape(*sums.shape[:3], -1)


def convolve(x, weights, groups, strides, dilations, pads):
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    reach = (np.array(weights.shape[2:]) - 1) * dilations
    rows, columns = x.shape[2:] - reach
    sums = 0
    for y, z in np.ndindex(weights.shape[2:]):
        met = x[:, :, y * dilations[0] :, z * dilations[1] :]
        met = met[:, :, : rows : strides[0], : columns : strides[1]]
        sums = sums + tap_products(met, weights[:, :, y, z], groups)
    return sums


def convolve_transposed(x, weights, groups, strides, dilations, pads, extra):
    span = (np.array(x.shape[2:]) - 1) * strides + 1
    full = span + (np.array(weights.shape[2:]) - 1) * dilations + extra
    sums = np.zeros((len(x), *full, len(weights)))
    for y, z in np.ndindex(weights.shape[2:]):
        met = sums[:, y * dilations[0] :, z * dilations[1] :]
        met[:, : span[0] : strides[0], : span[1] : strides[1]] += tap_products(
            x, weights[:, :, y, z], groups
        )
    return sums[:, pads[0] : full[0] - pads[2], pads[1] : full[1] - pads[3]]


def check_conv(draw, x, product, sums, desc):
    fields, residual, answer = draw_output(draw, product, sums + product["bias"])
    layout = draw.one_of("NCHW", "NHWC", "NHWC")
    channels = {"input_channels": x.shape[1], "output_channels": sums.shape[-1]}
    conv = create("i8_conv", layout=layout, product=[product | fields], **channels, **desc)
    answer = laid_out(np.moveaxis(answer, -1, 1), layout)
    tensors = {"input": laid_out(x, layout), "output": np.ones_like(answer)}
    if residual is not None:
        tensors["residual"] = laid_out(np.moveaxis(residual, -1, 1), layout)
    sizes = {"batch": len(x), "height": x.shape[2], "width": x.shape[3]}
    succeed(bind("i8_conv_run", conv, **sizes, **tensors)())
    np.testing.assert_array_equal(tensors["output"], answer)


def draw_layer(draw, kernel, size):
    groups = draw.one_of(1, 1, 1, 2, 6, 20)
    inputs = 1 if groups == 20 else draw.size(1, 40 // groups)
    outputs = groups * draw.size(1, draw.one_of(2, 80 // groups))
    product = draw_operands(draw, outputs)
    x = draw_bytes(draw, product["input"][0], draw.size(1, 2), groups * inputs, *size)
    weights = draw_bytes(draw, product["weight_type"], outputs, inputs, *kernel)
    if draw.one_of(False, False, True):  # seven bits, which have kernels of their own
        weights = weights // 2 + (64 if product["weight_type"] == "U8" else 0)
    real = centred(x, product["input"][2]), centred(weights, product["weight_zero_points"])
    return groups, product, x, weights, real


@pytest.mark.parametrize("size", [0, 1, 3])
def test_convolution(draw, size):
    kernel, pads = draw.sizes(2, 1, 5), draw.sizes(4, 0, 4)
    strides, dilations = draw.sizes(2, 1, 3), draw.sizes(2, 1, 3)
    if size:
        kernel, strides, dilations, pads = [size] * 2, [1, 1], [1, 1], [size // 2] * 4
    groups, product, x, weights, real = draw_layer(
        draw, kernel, draw_image_size(draw, kernel, dilations)
    )
    sums = convolve(*real, groups, strides, dilations, pads)
    window = window_fields(kernel, strides, dilations, pads)
    check_conv(draw, x, product, sums, {"groups": groups, "window": window, "weights": weights})


def test_depthwise_convolution(draw):
    """One layer in ten is large enough to be cut into bands."""
    kernel = draw.one_of([3, 3], [3, 3], [5, 5], [7, 7], [1, 5], draw.sizes(2, 1, 9))
    strides = draw.one_of([1, 1], [1, 1], [2, 2], draw.sizes(2, 1, 3))
    dilations, pads = draw.one_of([1, 1], [1, 1], draw.sizes(2, 1, 6)), draw.sizes(4, 0, 7)
    groups, multiplier = draw.size(2, draw.one_of(20, 150)), draw.one_of(1, 1, 1, 2, 3)
    size = draw_image_size(draw, kernel, dilations)
    if kernel == [3, 3] and draw.size(0, 2) == 0:
        groups, multiplier, size = 80, 1, [90, 70]
    product = draw_operands(draw, groups * multiplier)
    x = draw_bytes(draw, product["input"][0], 1, groups, *size)
    weights = draw_bytes(draw, product["weight_type"], groups * multiplier, 1, *kernel)
    real = centred(x, product["input"][2]), centred(weights, product["weight_zero_points"])
    sums = convolve(*real, groups, strides, dilations, pads)
    window = window_fields(kernel, strides, dilations, pads)
    check_conv(draw, x, product, sums, {"groups": groups, "window": window, "weights": weights})


def test_transposed_convolution(draw):
    kernel, pads = draw.sizes(2, 1, 5), draw.sizes(4, 0, 3)
    strides, dilations = draw.sizes(2, 1, 4), draw.one_of([1, 1], draw.sizes(2, 1, 3))
    extra = [draw.size(0, stride - 1) for stride in strides]
    groups, product, x, weights, real = draw_layer(draw, kernel, draw.sizes(2, 7, 14))
    sums = convolve_transposed(*real, groups, strides, dilations, pads, extra)
    by_input = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    desc = {"groups": groups, "weights": np.ascontiguousarray(by_input), "transposed": True}
    desc |= {"output_pad_bottom": extra[0], "output_pad_right": extra[1]}
    desc["window"] = window_fields(kernel, strides, dilations, pads)
    check_conv(draw, x, product, sums, desc)


def test_linear(draw):
    rows, inputs, outputs = draw.size(1, 40), draw.size(1, 300), draw.size(1, 200)
    product, inputs_first = draw_operands(draw, outputs), draw.one_of(False, True)
    x = draw_bytes(draw, product["input"][0], rows, inputs)
    weights = draw_bytes(draw, product["weight_type"], outputs, inputs)
    sums = centred(x, product["input"][2]) @ centred(weights, product["weight_zero_points"]).T
    fields, residual, answer = draw_output(draw, product, sums + product["bias"])
    desc = {"input_channels": inputs, "output_channels": outputs, "inputs_first": inputs_first}
    weights = np.ascontiguousarray(weights.T) if inputs_first else weights
    layer = create("i8_linear", weights=weights, product=[product | fields], **desc)
    output = np.ones_like(answer)
    succeed(bind("i8_linear_run", layer, rows=rows, input=x, residual=residual, output=output)())
    np.testing.assert_array_equal(output, answer)
