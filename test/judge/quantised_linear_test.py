"""Float layers with quantised weights, against NumPy in wide arithmetic, and ONNX Runtime."""

import numpy as np
from calls import bind, create, succeed
from graphs import Constant, Node, evaluate, fused
from judging import assert_close, blank, run_layer


def draw_sizes(draw):
    sizes = [draw.one_of(1, draw.size(1, 9), draw.size(1, 140)) for _ in range(3)]
    sizes[draw.size(0, 2)] = draw.one_of(draw.size(1, 140), draw.size(150, 900))
    return sizes


def unpacked(pairs, count):
    """The first `count` nibbles of each row."""
    pairs = pairs.reshape(len(pairs), -1)
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1)[:, :count].astype(int)


def draw_nibbles(draw, k, n):
    """A descriptor, and the weights that it stands for as [k][n]."""
    block = draw.one_of(16, 32, 64, 128, 256)
    blocks = -(-k // block)
    weights, scales = draw.pixels(n, blocks, block // 2), draw.floats(n, blocks) / 8
    zero_points = draw.one_of(None, draw.pixels(n, -(-blocks // 2)))
    zeros = np.full((n, blocks), 8) if zero_points is None else unpacked(zero_points, blocks)
    of_step = np.arange(k) // block
    values = (unpacked(weights, k) - zeros[:, of_step]) * scales[:, of_step].astype(float)
    desc = {"input_channels": k, "output_channels": n, "format": "WEIGHTS_U4", "block_size": block}
    return desc | {"weights": weights, "scales": scales, "zero_points": zero_points}, values.T


def rounded_by_blocks(x, block):
    k = x.shape[1]
    blocks = np.pad(x, [(0, 0), (0, -k % block)]).reshape(len(x), -1, block)
    most = np.abs(blocks).max(-1, keepdims=True)
    return (np.rint(blocks * (127 / most)) * (most / 127).astype(float)).reshape(len(x), -1)[:, :k]


def test_nibbles(draw):
    m, k, n = draw_sizes(draw)
    desc, weights = draw_nibbles(draw, k, n)
    x, scaling = draw.floats(m, k), draw.one_of("INPUT_FLOAT", "INPUT_PER_BLOCK")
    answer = (x if scaling == "INPUT_FLOAT" else rounded_by_blocks(x, desc["block_size"])) @ weights
    desc |= {"input_scaling": scaling}
    assert_close(run_layer("quantised_linear", desc, (m, n), rows=m, input=x), answer, 2e-6)


def test_nibbles_as_onnx_runtime_has_them_and_all_that_is_fused(draw):
    m, k, n = draw_sizes(draw)
    desc, _ = draw_nibbles(draw, k, n)
    x, x_stride = draw.channel_slice(draw.floats(m, k) / np.float32(k**0.5))
    bias, activations, last = draw.floats(n), draw.activations(), draw.one_of(False, True)
    residual, residual_stride = draw.one_of((None, 0), draw.channel_slice(draw.floats(m, n)))
    arrays = [desc[name] for name in ("weights", "scales", "zero_points")]
    constants = [Constant(each) for each in arrays if each is not None]
    sizes = {"K": k, "N": n, "block_size": desc["block_size"]}
    product = Node("MatMulNBits", x, *constants, domain="com.microsoft", **sizes)
    answer = evaluate(fused(Node("Add", product, bias), residual, activations, last))

    desc |= {"bias": bias, "activations": activations, "residual_last": last}
    output, output_stride = draw.channel_slice(blank((m, n)))
    args = {"input": x, "residual": residual, "output": output, "input_stride": x_stride}
    args |= {"residual_stride": residual_stride, "output_stride": output_stride}
    succeed(bind("quantised_linear_run", create("quantised_linear", **desc), rows=m, **args)())
    assert_close(output, answer)


def dynamically_quantised(x):
    """The bytes less their zero point, and their scale, by ONNX's definition."""
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / np.float32(255)
    zero_point = np.rint(np.clip(-low / scale, 0, 255))
    quantised = np.clip(np.rint(x / scale) + zero_point, 0, 255)
    return (quantised - zero_point).astype(np.int64), scale


def test_bytes_give_the_bits_of_the_definition(draw):
    m, k, n = draw_sizes(draw)
    scaling = draw.one_of("INPUT_PER_ROW", "INPUT_PER_TENSOR")
    kind, name = draw.one_of((np.int8, "WEIGHTS_I8"), (np.uint8, "WEIGHTS_U8"))
    weights = draw.pixels(k, n).view(kind)
    if draw.one_of(False, True):  # seven bits, which have a kernel of their own
        weights = weights // 2 + kind(64 if kind == np.uint8 else 0)
    scales, bias = draw.floats(draw.one_of(1, n)) / 100, draw.floats(n)
    zero_points = draw.one_of(None, draw.pixels(1).view(kind), draw.pixels(n).view(kind))
    x = draw.floats(m, k) + np.float32(draw.one_of(0, 0, 1.5, -1.5))

    centred = weights.astype(np.int64) - (0 if zero_points is None else zero_points)
    parts = map(dynamically_quantised, np.split(x, m if scaling == "INPUT_PER_ROW" else 1))
    products = [(a @ centred).astype(np.float32) * (scale * scales) for a, scale in parts]

    inputs_first = draw.one_of(False, True)
    desc = {"input_channels": k, "output_channels": n, "format": name, "input_scaling": scaling}
    desc |= {"weights": weights if inputs_first else weights.T.copy(), "inputs_first": inputs_first}
    desc |= {"scales": scales, "scale_per_channel": len(scales) > 1, "bias": bias}
    desc |= {"zero_points": zero_points, "zero_point_per_channel": np.size(zero_points) > 1}
    got = run_layer("quantised_linear", desc, (m, n), rows=m, input=x)
    np.testing.assert_array_equal(got, np.concatenate(products) + bias)
