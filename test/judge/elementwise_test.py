"""Activations, broadcasting and strided copies against ONNX Runtime."""

import numpy as np
from graphs import Constant, Node, activated, evaluate, integers
from judging import ACTIVATIONS, assert_close, blank, call, onnx, run

OPERATORS = {"ADD": "Add", "SUBTRACT": "Sub", "MULTIPLY": "Mul", "DIVIDE": "Div"}
OPERATORS |= {"MINIMUM": "Min", "MAXIMUM": "Max", "POWER": "Pow", "PRELU": "PRelu"}


def draw_shape(draw):
    shape = draw.sizes(draw.size(1, 6), 1, 4)
    shape[draw.size(0, len(shape) - 1)] = draw.size(1, 70)
    return shape


def copy(view, output):
    fields = {"input": view, "shape": view, "output": output, "output_strides": output}
    call("copy", element_bytes=view.itemsize, **fields)
    return output


def test_activate(draw):
    first = draw.one_of(*ACTIVATIONS, "EXP", "LOGARITHM", "SQRT", "RSQRT")
    steps = [first, *draw.activations()]
    x = 4 * draw.floats(draw.size(1, 9), draw.size(1, 70))
    x = np.abs(x) if first in ("LOGARITHM", "SQRT", "RSQRT") else x
    source, input_stride = draw.channel_slice(x)
    output, output_stride = draw.channel_slice(blank(x.shape))
    fields = {"input_stride": input_stride, "output_stride": output_stride, "activations": steps}
    call("activate", rows=x.shape[0], length=x.shape[1], input=source, output=output, **fields)
    assert_close(output, evaluate(activated(x, steps)))


def test_broadcast(draw):
    op, shape = draw.one_of(*OPERATORS), draw_shape(draw)
    a_shape, b_shape = ([draw.one_of(1, n, n) for n in shape][draw.size(0, 2) :] for _ in "ab")
    a = draw.floats(*(shape if op == "PRELU" else a_shape))
    b = draw.floats(*b_shape)
    if op == "POWER":
        a, b = np.array(a + 1.5), np.array(np.round(8 * b) / 2)
    steps = draw.activations() if op != "DIVIDE" else []
    answer = evaluate(activated(Node(OPERATORS[op], a, b), steps))
    a, b = draw.scattered(a), draw.scattered(b)
    got = run("broadcast", answer.shape, op=op, a=a, b=b, a_shape=a, b_shape=b, activations=steps)
    assert_close(got, answer, 1e-5 if steps or op == "POWER" else 0)


def test_transpose(draw):
    x = (100 * draw.floats(*draw_shape(draw))).astype(draw.one_of("i1", "i2", "f4", "i8"))
    order = draw.random.permutation(x.ndim).tolist()
    answer = onnx("Transpose", x, perm=order)
    np.testing.assert_array_equal(copy(x.transpose(order), np.zeros_like(answer)), answer)


def test_slice(draw):
    x = draw.floats(*draw_shape(draw))
    starts = [draw.size(0, size - 1) for size in x.shape]
    steps = [draw.one_of(1, 1, 2, 3, -1, -2) for _ in x.shape]
    bounds = (starts, [1000 * step for step in steps], range(x.ndim), steps)
    answer = onnx("Slice", x, *(integers(*values) for values in bounds))
    view = x[tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))]
    np.testing.assert_array_equal(copy(view, blank(answer.shape)), answer)


def test_pad(draw):
    """The middle, and then the border before it, from what the output already holds."""
    x = draw.floats(draw.size(1, 9), draw.size(2, 40))
    mode, width = draw.one_of("constant", "edge", "reflect"), draw.size(1, x.shape[1] - 1)
    answer = onnx("Pad", x, integers(0, width, 0, 0), Constant(7), mode=mode)
    output = blank(answer.shape)
    middle, border = copy(x, output[:, width:]), output[:, :width]
    sources = {"constant": np.float32([7]), "edge": middle[:, :1], "reflect": middle[:, width:0:-1]}
    copy(np.broadcast_to(sources[mode], border.shape), border)
    np.testing.assert_array_equal(output, answer)
