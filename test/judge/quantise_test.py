"""Quantising and dequantising against ONNX Runtime, bit for bit."""

import math

import numpy as np
from judging import call, onnx, run

TYPES = {"I8": np.int8, "U8": np.uint8}


def draw_integers(draw, dtype, shape):
    limits = np.iinfo(dtype)
    return draw.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def draw_conversion(draw):
    """A shape, an axis, the fields that Kiln takes, and the scale and zero point that ONNX does."""
    shape = [*draw.sizes(draw.size(0, 3), 1, 7), draw.size(1, 200)]
    axis, per_channel = draw.size(0, len(shape) - 1), draw.one_of(True, True, False)
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    sizes = (outer, shape[axis], inner) if per_channel else (1, 1, math.prod(shape))
    type_name = draw.one_of(*TYPES)
    scale = np.exp2(8 * draw.floats(sizes[1]))
    zero_point = draw_integers(draw, TYPES[type_name], sizes[1])
    fields = dict(zip(["outer", "channels", "inner"], sizes, strict=True))
    fields |= {"type": type_name, "scale": scale, "zero_point": zero_point.astype(np.int32)}
    operands = [x if per_channel else x.reshape(()) for x in (scale, zero_point)]
    return shape, axis, fields, operands


def test_quantise(draw):
    shape, axis, fields, operands = draw_conversion(draw)
    halves = np.round(600 * draw.floats(fields["outer"], fields["channels"], fields["inner"])) / 2
    x = (halves * fields["scale"][:, None]).reshape(shape)  # every other one is at or near a tie
    answer = onnx("QuantizeLinear", x, *operands, axis=axis)
    output = ~answer
    call("quantise", input=x, output=output, **fields)
    np.testing.assert_array_equal(output, answer)


def test_dequantise(draw):
    shape, axis, fields, operands = draw_conversion(draw)
    x = draw_integers(draw, TYPES[fields["type"]], shape)
    answer = onnx("DequantizeLinear", x, *operands, axis=axis)
    np.testing.assert_array_equal(run("dequantise", shape, input=x, **fields), answer)
