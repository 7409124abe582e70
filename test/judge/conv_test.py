"""Convolution and fully connected against ONNX Runtime."""

import numpy as np
import pytest
from judging import (
    assert_close,
    constant,
    draw_image_size,
    laid_out,
    onnx,
    run_layer,
    window_fields,
)


@pytest.mark.parametrize("kind", ["any", "pointwise", "depthwise", "winograd"])
def test_convolution(draw, kind):
    kernel, pads = draw.sizes(2, 1, 5), draw.sizes(4, 0, 4)
    strides, dilations = draw.sizes(2, 1, 3), draw.sizes(2, 1, 3)
    groups, inputs, outputs, tile = draw.one_of(1, 1, 2, 5), draw.size(1, 20), draw.size(1, 20), 0
    if kind == "pointwise":
        kernel, strides, pads = [1, 1], [1, 1], [0] * 4
    elif kind == "depthwise":
        kernel, strides, dilations = [draw.one_of(3, 5, 7)] * 2, [draw.size(1, 2)] * 2, [1, 1]
        groups, inputs, outputs = draw.size(1, 40), 1, draw.one_of(1, 1, 2, 3)
        pads = draw.sizes(4, 0, kernel[0] // 2)
    elif kind == "winograd":
        kernel, strides, dilations, groups = [draw.size(2, 7)] * 2, [1, 1], [1, 1], 1
        tile = draw.size(2, 9 - kernel[0])
    batch, (height, width) = draw.size(1, 2), draw_image_size(draw, kernel, dilations)
    x = draw.floats(batch, groups * inputs, height, width)
    weights, bias = draw.floats(groups * outputs, inputs, *kernel), draw.floats(groups * outputs)
    sums = onnx(
        "Conv", x, weights, bias, group=groups, strides=strides, dilations=dilations, pads=pads
    )
    residual, clamp = draw.floats(*sums.shape), draw.clamp()
    layout, order = draw.one_of("NCHW", "NHWC"), draw.one_of("OIHW", "OHWI")
    answer = laid_out(np.clip(sums + residual, *clamp), layout)

    desc = window_fields(kernel, strides, dilations, pads) | {
        "layout": constant(layout),
        "input_channels": groups * inputs,
        "output_channels": groups * outputs,
        "groups": groups,
        "weights": laid_out(weights, "NCHW" if order == "OIHW" else "NHWC"),
        "weight_layout": constant(order),
        "bias": bias,
        "clamp": clamp,
        "winograd_tile": tile,
    }
    args = {"input": laid_out(x, layout), "residual": laid_out(residual, layout)}
    got = run_layer("conv2d", desc, answer.shape, batch=batch, height=height, width=width, **args)
    np.testing.assert_allclose(got, answer, rtol=0, atol=5e-5 * max(np.abs(sums).max(), 1))


def test_fully_connected(draw):
    batch, inputs, outputs = draw.size(1, 9), draw.size(1, 200), draw.size(1, 200)
    x, weights, bias = (
        draw.floats(batch, inputs),
        draw.floats(outputs, inputs),
        draw.floats(outputs),
    )
    desc = {"input_channels": inputs, "output_channels": outputs, "weights": weights, "bias": bias}
    got = run_layer("fully_connected", desc, (batch, outputs), batch=batch, input=x)
    assert_close(got, onnx("Gemm", x, weights, bias, transB=1))
