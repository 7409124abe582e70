"""Normalisation against ONNX Runtime, and against float64 where a large mean defeats that."""

import numpy as np
from graphs import Node, activated, evaluate
from judging import assert_close, blank, call, laid_out, onnx, run


def layer_norm(draw, x, **fields):
    source, fields["input_stride"] = draw.channel_slice(x)
    output, fields["output_stride"] = draw.channel_slice(blank(x.shape))
    call("layer_norm", rows=x.shape[0], length=x.shape[1], input=source, output=output, **fields)
    return output


def group_norm(draw, x, **fields):
    layout = draw.one_of("NCHW", "NHWC")
    axis, tensor = 1 if layout == "NCHW" else 2, laid_out(x, layout)
    source, fields["input_channel_stride"] = draw.channel_slice(tensor, axis)
    output, fields["output_channel_stride"] = draw.channel_slice(blank(tensor.shape), axis)
    fields |= dict(zip(["batch", "channels", "pixels"], x.shape, strict=True))
    call("group_norm", layout=layout, input=source, output=output, **fields)
    return np.moveaxis(output, axis, 1)


def test_layer_and_rms_normalisation(draw):
    x = draw.floats(draw.size(1, 40), draw.one_of(draw.size(1, 70), draw.size(100, 5000)))
    (scale, bias), epsilon = draw.floats(2, x.shape[1]), draw.one_of(1e-5, 0.1)
    operator, weights = draw.one_of(
        ("LayerNormalization", {"scale": scale, "bias": bias}),
        ("LayerNormalization", {"scale": scale}),
        ("RMSNormalization", {"scale": scale}),
    )
    answer = onnx(operator, x, *weights.values(), epsilon=epsilon, opset=23)
    assert_close(layer_norm(draw, x, rms="RMS" in operator, epsilon=epsilon, **weights), answer)


def test_group_and_instance_normalisation(draw):
    groups, width = draw.size(1, 40), draw.one_of(1, 1, draw.size(2, 30))
    x = draw.floats(draw.size(1, 2), groups * width, draw.size(8, 400))
    (scale, bias), activations = draw.floats(2, x.shape[1]), draw.activations()
    if width == 1:
        groups, node = 0, Node("InstanceNormalization", x, scale, bias, epsilon=1e-3)
    else:
        node = Node("GroupNormalization", x, scale, bias, epsilon=1e-3, num_groups=groups)
    fields = {"scale": scale, "bias": bias, "epsilon": 1e-3, "activations": activations}
    answer = evaluate(activated(node, activations))
    assert_close(group_norm(draw, x, groups=groups, **fields), answer)


def test_a_large_mean_costs_no_digits(draw):
    groups, width, pixels = draw.size(1, 20), draw.one_of(1, 3), draw.one_of(3, 50, 3000)
    means = draw.floats(groups, 1) * draw.one_of(10, 5e4, 1e7)
    sets = draw.floats(groups, width * pixels) + means
    exact = sets.astype(np.float64)
    answer = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    assert_close(layer_norm(draw, sets, epsilon=1e-5), answer, 2e-6)
    got = group_norm(draw, sets.reshape(1, -1, pixels), groups=groups, epsilon=1e-5)
    assert_close(got.reshape(answer.shape), answer, 2e-6)


def test_three_neighbours_far_from_zero():
    x = np.array([50000, 50002, 50004], np.float32)
    got = run("layer_norm", 3, rows=1, length=3, input=x, epsilon=1e-5)
    assert_close(got, [-1.2247426, 0, 1.2247426], 1e-6)
