"""Pooling, transposition and the elementwise operators against ONNX Runtime."""

import numpy as np
from judging import (
    assert_close,
    constant,
    draw_image_size,
    laid_out,
    onnx,
    run,
    window_fields,
)


def image_sizes(x):
    return dict(zip(["batch", "channels", "height", "width"], x.shape, strict=True))


def test_transposition(draw):
    planar = draw.floats(draw.size(1, 3), *draw.sizes(3, 1, 20))
    tensors = {"NCHW": planar, "NHWC": onnx("Transpose", planar, perm=[0, 2, 3, 1])}
    source, target = draw.one_of(("NCHW", "NHWC"), ("NHWC", "NCHW"))
    fields = image_sizes(planar) | {"input_layout": constant(source), "input": tensors[source]}
    assert_close(run("transpose", tensors[target].shape, **fields), tensors[target], 0)


def test_pooling(draw):
    kernel, strides, dilations = draw.sizes(2, 1, 4), draw.sizes(2, 1, 3), draw.sizes(2, 1, 2)
    pads = [draw.size(0, size - 1) for size in kernel * 2]
    x = draw.floats(draw.size(1, 2), draw.size(1, 20), *draw_image_size(draw, kernel, dilations))
    pooling, layout = draw.one_of("Max", "Average"), draw.one_of("NCHW", "NHWC")
    modes = {"ceil_mode": draw.size(0, 1)}
    if pooling == "Average":
        modes["count_include_pad"] = draw.size(0, 1)
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    answer = laid_out(onnx(f"{pooling}Pool", x, **window, **modes), layout)
    fields = image_sizes(x) | window_fields(kernel, strides, dilations, pads) | modes
    fields |= {"pooling": constant(f"POOL_{pooling.upper()}"), "layout": constant(layout)}
    assert_close(run("pool2d", answer.shape, input=laid_out(x, layout), **fields), answer)


def test_global_average_pooling(draw):
    x, layout = draw.floats(draw.size(1, 3), *draw.sizes(3, 1, 20)), draw.one_of("NCHW", "NHWC")
    answer = onnx("GlobalAveragePool", x)
    fields = image_sizes(x) | {"layout": constant(layout), "input": laid_out(x, layout)}
    assert_close(run("global_average_pool", answer.shape, **fields), answer)


def draw_channels(draw):
    x = draw.floats(draw.size(1, 9), draw.size(1, 40), draw.one_of(1, draw.size(2, 70)))
    return x, dict(zip(["outer", "channels", "inner"], x.shape, strict=True))


def test_scale(draw):
    (x, sizes), clamp = draw_channels(draw), draw.clamp()
    scale, bias = draw.floats(2, x.shape[1])
    statistics = np.zeros_like(bias), np.ones_like(bias)
    answer = np.clip(onnx("BatchNormalization", x, scale, bias, *statistics, epsilon=0.0), *clamp)
    assert_close(
        run("scale", x.shape, input=x, scale=scale, bias=bias, clamp=clamp, **sizes), answer
    )


def test_softmax(draw):
    x, sizes = draw_channels(draw)
    x *= draw.one_of(1, 10, 1000)
    assert_close(run("softmax", x.shape, input=x, **sizes), onnx("Softmax", x, axis=1))


def test_binary(draw):
    a, sizes = draw_channels(draw)
    op = draw.one_of("ADD", "SUBTRACT", "MULTIPLY", "MINIMUM", "MAXIMUM")
    operand, shape = draw.one_of(("TENSOR", a.shape), ("SCALAR", [1]), ("CHANNEL", [a.shape[1], 1]))
    b = draw.floats(*shape)
    fields = sizes | {"op": constant(op), "operand": constant(f"OPERAND_{operand}")}
    assert_close(run("binary", a.shape, a=a, b=b, **fields), onnx(op[:3].title(), a, b), 0)


def test_unary(draw):
    x = draw.floats(draw.size(1, 200)) * draw.one_of(1, 8, 100)
    op, answer, fields = draw.one_of(
        ("CLAMP", lambda: onnx("Clip", x, -0.5, 6), {"clamp": (-0.5, 6)}),
        ("LEAKY_RELU", lambda: onnx("LeakyRelu", x, alpha=0.1), {"slope": 0.1}),
        ("HARDSWISH", lambda: onnx("HardSwish", x), {}),
        ("SIGMOID", lambda: onnx("Sigmoid", x), {}),
        ("SILU", lambda: x * onnx("Sigmoid", x), {}),
        ("TANH", lambda: onnx("Tanh", x), {}),
        ("GELU", lambda: onnx("Gelu", x), {}),
    )
    got = run("unary", x.shape, op=constant(op), count=x.size, input=x, **fields)
    np.testing.assert_allclose(got, answer(), rtol=1e-5, atol=1e-5)
