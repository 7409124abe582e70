"""Matrix products of two run-time tensors against ONNX Runtime."""

import numpy as np
from calls import bind, succeed
from graphs import Node, evaluate, fused
from judging import assert_close, blank, run


def draw_operands(draw):
    """Each size is sometimes tiny, and one in a while is large enough to be cut into blocks."""
    sizes = [draw.one_of(1, draw.size(1, 9), draw.size(1, 70)) for _ in range(3)]
    axis = draw.size(0, 5)
    if axis < 3:
        sizes[axis] = draw.size(150, 2500)
    m, k, n = sizes
    batch = draw.sizes(draw.size(0, 3), 1, 3)
    a_batch, b_batch = (
        [draw.one_of(1, size, size) for size in batch][draw.size(0, 1) :] for _ in "ab"
    )
    a_shape = draw.one_of([k], *[[*a_batch, m, k]] * 7)
    b_shape = draw.one_of([k], *[[*b_batch, k, n]] * 7)
    return draw.floats(*a_shape), draw.floats(*b_shape)


def stored(draw, name, tensor):
    """The fields of an operand: dense, transposed by its flag, or with any strides."""
    transposed = tensor.ndim > 1 and draw.one_of(False, True)
    tensor = np.ascontiguousarray(tensor.mT if transposed else tensor)
    if draw.one_of(False, True):
        tensor = draw.scattered(tensor)
        return {name: tensor, f"{name}_shape": tensor, f"transpose_{name}": transposed}
    return {name: tensor, f"{name}_shape": tensor.shape, f"transpose_{name}": transposed}


def test_matmul(draw):
    a, b = draw_operands(draw)
    answer = evaluate(Node("MatMul", a, b))
    fields = stored(draw, "a", a) | stored(draw, "b", b)
    assert_close(run("matmul", answer.shape, **fields), answer)


def test_fused_matmul(draw):
    a, b = draw_operands(draw)
    a, b = np.atleast_2d(a) / np.float32(a.shape[-1] ** 0.5), b[:, None] if b.ndim == 1 else b
    shape = np.matmul(a, b).shape
    bias = draw.one_of(None, draw.floats(shape[-1]))
    sliced, _ = draw.channel_slice(draw.floats(*shape))
    repeated = np.broadcast_to(draw.floats(shape[-1]), shape)
    residual = draw.one_of(None, sliced, sliced[..., ::-1, :], repeated)
    activations, last = draw.activations(), draw.one_of(False, True)
    product = Node("MatMul", a, b) if bias is None else Node("Add", Node("MatMul", a, b), bias)
    answer = evaluate(fused(product, residual, activations, last))

    output, _ = draw.channel_slice(blank(shape))
    fields = stored(draw, "a", a) | stored(draw, "b", b)
    fields |= {"bias": bias, "residual": residual, "residual_strides": residual}
    fields |= {"activations": activations, "residual_last": last}
    succeed(bind("matmul", output=output, output_strides=output, **fields)())
    assert_close(output, answer)
