"""Fused, strided, transposed and chained convolution, and linear layers, against ONNX Runtime."""

import numpy as np
import pytest
from calls import bind, create, ffi, succeed
from graphs import Node, evaluate, fused
from judging import assert_close, blank, draw_image_size, laid_out, window_fields


def draw_fusion(draw, sums):
    """The fields that fuse, a residual or None, and the answer."""
    desc = {"activations": draw.activations(), "residual_last": draw.one_of(False, False, True)}
    residual = draw.one_of(None, draw.floats(*sums.shape), draw.floats(*sums.shape))
    return desc, residual, evaluate(fused(Node("Identity", sums), residual, **desc))


def draw_slices(draw, tensors, axis, suffix):
    args = {}
    for name, tensor in tensors.items():
        if tensor is not None:
            args[name], args[name + suffix] = draw.channel_slice(tensor, axis)
    return args


def draw_channels(draw):
    groups = draw.one_of(1, 1, 1, 2, 5, 20)
    inputs = 1 if groups == 20 else draw.size(1, 20)
    return groups, inputs, draw.size(1, draw.one_of(3, 20))


def check_conv(draw, x, sums, desc):
    fusion, residual, answer = draw_fusion(draw, sums)
    layout = draw.one_of("NCHW", "NHWC")
    channels = {"input_channels": x.shape[1], "output_channels": sums.shape[1]}
    conv = create("conv", layout=layout, **channels, **desc, **fusion)
    tensors = {"input": x, "residual": residual, "output": blank(sums.shape)}
    tensors = {name: laid_out(t, layout) for name, t in tensors.items() if t is not None}
    args = draw_slices(draw, tensors, 1 if layout == "NCHW" else -1, "_channel_stride")
    succeed(bind("conv_run", conv, batch=len(x), height=x.shape[2], width=x.shape[3], **args)())
    bound = 5e-5 * max(np.abs(sums).max(), 1)
    np.testing.assert_allclose(args["output"], laid_out(answer, layout), rtol=0, atol=bound)


def test_fused_convolution(draw):
    kernel, pads = draw.sizes(2, 1, 5), draw.sizes(4, 0, 4)
    strides, dilations = draw.sizes(2, 1, 3), draw.sizes(2, 1, 3)
    if size := draw.one_of(0, 1, 3):
        kernel, strides, dilations, pads = [size] * 2, [1, 1], [1, 1], [size // 2] * 4
    groups, inputs, outputs = draw_channels(draw)
    x = draw.floats(draw.size(1, 2), groups * inputs, *draw_image_size(draw, kernel, dilations))
    weights, bias = draw.floats(groups * outputs, inputs, *kernel), draw.floats(groups * outputs)
    attributes = {"group": groups, "strides": strides, "dilations": dilations, "pads": pads}
    sums = evaluate(Node("Conv", x, weights, bias, **attributes))
    window = window_fields(kernel, strides, dilations, pads)
    check_conv(
        draw, x, sums, {"groups": groups, "window": window, "weights": weights, "bias": bias}
    )


@pytest.mark.parametrize("rank", [1, 2])
def test_transposed_convolution(draw, rank):
    strides, dilations = draw.sizes(rank, 1, 4), draw.one_of([1] * rank, draw.sizes(rank, 1, 3))
    kernel = draw.one_of(draw.sizes(rank, 1, 7), [2 * stride for stride in strides])
    before, after = draw.sizes(rank, 0, 3), draw.sizes(rank, 0, 3)
    extra = [draw.size(0, stride - 1) for stride in strides]
    groups, inputs, outputs = draw_channels(draw)
    x = draw.floats(draw.size(1, 2), groups * inputs, *draw.sizes(rank, 7, 20))
    weights, bias = draw.floats(groups * inputs, outputs, *kernel), draw.floats(groups * outputs)
    attributes = {"strides": strides, "dilations": dilations, "pads": before + after}
    node = Node("ConvTranspose", x, weights, bias, group=groups, output_padding=extra, **attributes)
    sums = evaluate(node)
    if rank == 1:
        x, sums = x[:, :, None], sums[:, :, None]
        kernel, strides, dilations = [1, *kernel], [1, *strides], [1, *dilations]
        before, after, extra = [0, *before], [0, *after], [0, *extra]
    desc = {"groups": groups, "weights": weights, "bias": bias, "transposed": True}
    desc |= {"output_pad_bottom": extra[0], "output_pad_right": extra[1]}
    desc["window"] = window_fields(kernel, strides, dilations, before + after)
    check_conv(draw, x, sums, desc)


def test_chain(draw):
    """Expansion, depthwise and projection, on images that are often too large for the cache."""
    narrow, wide, size, stride = (
        draw.size(1, 9),
        draw.size(8, 70),
        draw.one_of(3, 5),
        draw.size(1, 2),
    )
    x = draw.floats(draw.size(1, 2), narrow, *draw.sizes(2, 5, 90))
    shapes = [(narrow, wide, 1, 1, 1), (wide, wide, wide, size, stride), (wide, narrow, 1, 1, 1)]
    layers, node = [], x
    for inputs, outputs, groups, kernel, step in shapes:
        weights = draw.floats(outputs, inputs // groups, kernel, kernel) / np.float32(4)
        desc = {"weights": weights, "bias": draw.floats(outputs), "activations": draw.activations()}
        attributes = {"group": groups, "strides": [step] * 2, "pads": [kernel // 2] * 4}
        sums = Node("Conv", node, weights, desc["bias"], **attributes)
        node = fused(sums, None, desc["activations"], False)
        window = window_fields([kernel] * 2, attributes["strides"], [1, 1], attributes["pads"])
        channels = {"input_channels": inputs, "output_channels": outputs, "groups": groups}
        layers.append(create("conv", window=window, **channels, **desc))
    residual = x if stride == 1 else None
    answer = laid_out(evaluate(fused(sums, residual, desc["activations"], False)), "NHWC")

    tensors = {"input": laid_out(x, "NHWC"), "output": blank(answer.shape)}
    tensors["residual"] = tensors["input"] if stride == 1 else None
    args = draw_slices(draw, tensors, -1, "_channel_stride")
    chain = ffi.new("const kiln_f32_conv*[]", [*layers, ffi.NULL])
    sizes = {"batch": len(x), "height": x.shape[2], "width": x.shape[3]}
    succeed(bind("conv_chain_run", chain, **sizes, **args)())
    assert_close(args["output"], answer, 5e-5)


def test_linear(draw):
    rows, inputs, outputs = draw.size(1, 40), draw.size(1, 200), draw.size(1, 200)
    inputs_first = draw.one_of(False, True)
    x, bias = draw.floats(rows, inputs), draw.floats(outputs)
    weights = draw.floats(*((inputs, outputs) if inputs_first else (outputs, inputs))) / 4
    sums = evaluate(Node("Gemm", x, weights, bias, transB=int(not inputs_first)))
    fusion, residual, answer = draw_fusion(draw, sums)
    desc = {"input_channels": inputs, "output_channels": outputs, "inputs_first": inputs_first}
    layer = create("linear", rows=draw.size(0, 2), weights=weights, bias=bias, **desc, **fusion)
    tensors = {"input": x, "residual": residual, "output": blank(sums.shape)}
    args = draw_slices(draw, tensors, -1, "_stride")
    succeed(bind("linear_run", layer, rows=rows, **args)())
    assert_close(args["output"], answer, 2e-5)
