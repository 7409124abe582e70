"""The operators on bytes that have no weights, against ONNX Runtime's quantised ones, in NHWC."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from calls import bind
from graphs import Constant, Node, evaluate

from operators.contest import Case, Contest, floats
from peers.native import aligned
from peers.race import Tensor

Quantisation = tuple[str, float, int]
Shape = tuple[int, ...]
A, B, OUTPUT = ("U8", 0.0313, 121), ("U8", 0.0171, 97), ("U8", 0.0437, 130)
MICROSOFT = {"domain": "com.microsoft"}


def _bytes(*shape: int, high: int = 256) -> Tensor:
    return aligned(floats(*shape, low=0, high=high) % 256, np.uint8)


def _constants(*quantisations: Quantisation) -> list[Constant]:
    return [Constant(x) for q in quantisations for x in (q[1], np.array(q[2], np.uint8))]


def _contest(function: str, peer: Node, **fields: Any) -> Contest:
    """ONNX Runtime rounds in other ways, so it may be one level off."""
    expected = evaluate(peer).astype(np.float32)
    output = aligned(expected * 0, np.uint8)
    call = bind(f"i8_{function}", output=output, **fields)
    return Contest(call, output, [peer], expected, tolerance=1.01 / float(expected.max()))


def _binary(op: str, shape: Shape, b_shape: Shape) -> Contest:
    a, b = _bytes(*shape), _bytes(*b_shape, high=9999)
    inputs = [a, *_constants(A), b, *_constants(B, OUTPUT)]
    fields = {"a": a, "a_shape": a, "a_quantisation": A, "b": b, "b_shape": b, "b_quantisation": B}
    peer = Node(f"QLinear{op[:3].title()}", *inputs, **MICROSOFT)
    return _contest("broadcast", peer, op=op, output_quantisation=OUTPUT, **fields)


def _lookup(length: int) -> Contest:
    x, target = _bytes(length), ("U8", 1 / 256, 0)
    sigmoid = partial(Node, "QLinearSigmoid", **MICROSOFT)
    table = evaluate(sigmoid(np.arange(256, dtype=np.uint8), *_constants(A, target)))
    peer = sigmoid(x, *_constants(A, target))
    return _contest("lookup", peer, bytes=table, rows=1, length=length, input=x)


def _one_input(x: Tensor, target: Quantisation) -> dict[str, Any]:
    return {"input": x, "input_quantisation": A, "output_quantisation": target}


def _requantise(length: int) -> Contest:
    x = _bytes(length)
    peer = Node("QuantizeLinear", Node("DequantizeLinear", x, *_constants(A)), *_constants(OUTPUT))
    return _contest("requantise", peer, rows=1, length=length, **_one_input(x, OUTPUT))


def _image(shape: Shape, target: Quantisation) -> tuple[Tensor, dict[str, Any]]:
    x = _bytes(1, *shape)
    sizes = dict(zip(["batch", "height", "width", "channels"], x.shape, strict=True))
    return x, sizes | _one_input(x, target)


def _pooling(pooling: str, shape: Shape, kernel: int, stride: int, pad: int) -> Contest:
    x, fields = _image(shape, A if pooling == "MAX" else B)
    window: dict[str, Any] = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2}
    window |= {"pads": [pad] * 4} | MICROSOFT
    peer = Node("QLinearAveragePool", x, *_constants(A, B), channels_last=1, **window)
    if pooling == "MAX":
        peer = Node("NhwcMaxPool", x, **window)
    fields["window"] = (kernel, kernel, stride, stride, 1, 1, pad, pad, pad, pad)
    return _contest("pooling", peer, pooling=f"POOL_{pooling}", **fields)


def _global_average(shape: Shape) -> Contest:
    x, fields = _image(shape, B)
    peer = Node("QLinearGlobalAveragePool", x, *_constants(A, B), channels_last=1, **MICROSOFT)
    return _contest("global_average_pool", peer, **fields)


def _doubling(mode: str, shape: Shape) -> Contest:
    x, fields = _image(shape, A)
    fields |= {"output_height": 2 * shape[0], "output_width": 2 * shape[1]}
    peer = Node("Resize", x, None, Constant([1, 2, 2, 1]), mode=mode)
    return _contest("resize2d", peer, mode=f"RESIZE_{mode.upper()}", **fields)


def _picture(size: int) -> Contest:
    pixels, mean, scale = _bytes(size, size, 3), [124, 116, 104], [0.0171, 0.0175, 0.0174]
    numbers = Node("Mul", Node("Sub", Node("Cast", pixels, to=1), Constant(mean)), Constant(scale))
    fields = {"pixels": pixels, "width": size, "height": size, "mean": mean, "scale": scale}
    peer = Node("QuantizeLinear", numbers, *_constants(A))
    return _contest("image_to_tensor", peer, format="RGB", output_quantisation=A, **fields)


def _name(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def cases() -> Iterator[Case]:
    operands: list[tuple[Shape, Shape]] = [((56, 56, 64), (56, 56, 64)), ((14, 14, 96),) * 2]
    operands += [((28, 28, 120), (120,)), ((56, 56, 24), (24,)), ((28, 28, 120), (1,))]
    for op in ["ADD", "MULTIPLY"]:
        for a, b in operands:
            yield Case(
                f"i8_{op.lower()}", f"{_name(a)} with {_name(b)}", partial(_binary, op, a, b)
            )
    for length in [18816, 409600]:
        yield Case("i8_lookup", str(length), partial(_lookup, length))
        yield Case("i8_requantise", str(length), partial(_requantise, length))
    for pooling, shape, *window in [
        ("MAX", (112, 112, 64), 3, 2, 1),
        ("MAX", (112, 112, 24), 3, 2, 1),
        ("MAX", (20, 20, 128), 5, 1, 2),
        ("MAX", (20, 20, 256), 13, 1, 6),
        ("AVERAGE", (35, 35, 192), 3, 1, 1),
        ("AVERAGE", (28, 28, 256), 2, 2, 0),
    ]:
        name = f"{pooling.lower()} {_name(shape)} by {window[0]} s{window[1]}"
        yield Case("i8_pooling", name, partial(_pooling, pooling, shape, *window))
    for shape in [(7, 7, 1280), (28, 28, 72), (56, 56, 16)]:
        yield Case("i8_global_average", _name(shape), partial(_global_average, shape))
    for mode in ["nearest", "linear"]:
        for shape in [(20, 20, 256), (60, 80, 24)]:
            yield Case("i8_resize", f"{mode} {_name(shape)}", partial(_doubling, mode, shape))
    yield Case("i8_image", "224x224 RGB", partial(_picture, 224))
