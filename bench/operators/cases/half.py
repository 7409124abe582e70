"""Layers with weights or arithmetic of 16 bits, against the same layers in Kiln's float32."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from calls import bind, create
from numpy.typing import NDArray

from operators.contest import Call, Case, Contest, floats
from peers.native import blank
from peers.race import Tensor

from .linear import SHAPES

# inputs, outputs
ONE_ROW = {"SmolLM2 up": (576, 1536), "Llama down": (8192, 2048), "odd": (1333, 2555)}
BEYOND_CACHES = 1 << 27  # bytes of 16-bit weights that one call goes through, in so many layers
ONE_ROW_SPEED_UP, NO_SLOWER = 1.8, 0.97


def _weights(inputs: int, outputs: int, kind: str) -> tuple[Tensor, NDArray[Any]]:
    """The same values in float32, and in that type."""
    weights = floats(inputs, outputs)
    if kind == "F16":
        return weights.astype(np.float16).astype(np.float32), weights.astype(np.float16)
    bits = weights.view(np.uint32) >> 16
    return (bits << 16).view(np.float32), bits.astype(np.uint16)


def _layers(count: int, x: Tensor, output: Tensor, **desc: Any) -> Call:
    rows, inputs = x.shape
    desc |= {"input_channels": inputs, "output_channels": output.shape[1], "inputs_first": True}
    layers = [create("linear", rows=rows, **desc) for _ in range(count)]
    runs = [bind("linear_run", layer, rows=rows, input=x, output=output) for layer in layers]
    return lambda: max(run() for run in runs)


def _widening(rows: int, inputs: int, outputs: int, kind: str) -> Contest:
    x, output = floats(rows, inputs), blank((rows, outputs))
    wide, narrow = _weights(inputs, outputs, kind)
    count = -(-BEYOND_CACHES // narrow.nbytes) if rows == 1 else 1
    target = ONE_ROW_SPEED_UP if rows == 1 else NO_SLOWER
    return Contest(
        _layers(count, x, output, mixed={"weights": narrow, "weight_type": kind}),
        output,
        expected=x @ wide,
        float32=(_layers(count, x, output, weights=wide), target),
    )


def _rounding(rows: int, inputs: int, outputs: int) -> Contest:
    x, weights, output = floats(rows, inputs), floats(inputs, outputs), blank((rows, outputs))
    return Contest(
        _layers(1, x, output, weights=weights, mixed={"precision": "PRECISION_BF16"}),
        output,
        expected=x @ weights,
        tolerance=2**-7,
        float32=(_layers(1, x, output, weights=weights), NO_SLOWER),
    )


def _conv(size: int, inputs: int, outputs: int, kernel: int, stride: int) -> Contest:
    x, weights = floats(size, size, inputs), floats(outputs, inputs, kernel, kernel)
    window = (kernel, kernel, stride, stride, 1, 1, *[kernel // 2] * 4)
    sizes = {"height": size, "width": size}
    desc = {"layout": "NHWC", "input_channels": inputs, "output_channels": outputs} | sizes
    output = blank((-(-size // stride), -(-size // stride), outputs))
    in_float32, in_bf16 = (
        bind(
            "conv_run",
            create("conv", {"precision": precision}, window=window, weights=weights, **desc),
            batch=1,
            input=x,
            output=output,
            **sizes,
        )
        for precision in ("PRECISION_F32", "PRECISION_BF16")
    )
    in_float32()
    return Contest(
        in_bf16, output, expected=output.copy(), tolerance=2**-7, float32=(in_float32, NO_SLOWER)
    )


# size, inputs, outputs, kernel, stride
CONVOLUTIONS = [
    *[(224, 3, 64, 7, 2), (224, 3, 32, 3, 2), (160, 16, 16, 3, 1), (80, 32, 32, 3, 1)],
    *[(56 >> i, 64 << i, 64 << i, 3, 1) for i in range(4)],
    *[(56 >> i, 64 << i, 128 << i, 3, 2) for i in range(3)],
    *[(56, 64, 128, 1, 2), (112, 16, 96, 1, 1), (56, 144, 24, 1, 1), (14, 96, 576, 1, 1)],
    *[(112, 32, 16, 1, 1), (7, 960, 320, 1, 1), (28, 48, 64, 5, 1), (37, 51, 77, 3, 1)],
]


def _name(*sizes: int) -> str:
    return "x".join(map(str, sizes))


def cases() -> Iterator[Case]:
    many_rows = {name: shape for name, shape in SHAPES.items() if shape[0] > 1}
    for kind in "BF16", "F16":
        for name, sizes in ONE_ROW.items():
            label = f"{kind.lower()} {name} {_name(1, *sizes)}"
            yield Case("half_one_row", label, partial(_widening, 1, *sizes, kind))
        for name, shape in many_rows.items():
            label = f"{kind.lower()} {name} {_name(*shape)}"
            yield Case("half_many_rows", label, partial(_widening, *shape, kind))
    for name, shape in SHAPES.items():
        yield Case("bf16_linear", f"{name} {_name(*shape)}", partial(_rounding, *shape))
    for layer in CONVOLUTIONS:
        label = "{0}x{0} {1}->{2} kernel {3} stride {4}".format(*layer)
        yield Case("bf16_conv", label, partial(_conv, *layer))
