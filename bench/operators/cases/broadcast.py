"""Binary operators with broadcasting."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from calls import bind
from graphs import Constant, Node

from operators.contest import Case, Contest, floats
from peers.native import blank

Shape = tuple[int, ...]
OPERATORS = {
    "Add": "ADD",
    "Sub": "SUBTRACT",
    "Mul": "MULTIPLY",
    "Div": "DIVIDE",
    "Max": "MAXIMUM",
    "Pow": "POWER",
    "PRelu": "PRELU",
}
SHAPES: dict[str, tuple[str, Shape, Shape]] = {
    "shortcut": ("Add", (64, 80, 80), (64, 80, 80)),
    "small shortcut": ("Add", (128, 384), (128, 384)),
    "bias": ("Add", (128, 1536), (1536,)),
    "attention mask": ("Add", (12, 128, 128), (1, 1, 128)),
    "gate in NCHW": ("Mul", (96, 40, 40), (96, 1, 1)),
    "gate of small planes": ("Mul", (960, 7, 7), (960, 1, 1)),
    "gate in NHWC": ("Mul", (80, 80, 24), (24,)),
    "scalar": ("Mul", (64, 80, 80), ()),
    "one minus": ("Sub", (), (192, 700)),
    "less a mean": ("Sub", (128, 384), (128, 1)),
    "over a deviation": ("Div", (197, 768), (197, 1)),
    "quotient": ("Div", (192, 700), (192, 700)),
    "three channels": ("Sub", (224, 224, 3), (3,)),
    "boxes by strides": ("Mul", (25200, 4), (25200, 1)),
    "anchors": ("Mul", (3, 80, 80, 2), (3, 1, 1, 2)),
    "outer product": ("Mul", (300, 1), (1, 301)),
    "outer difference": ("Sub", (300, 1), (1, 301)),
    "six axes": ("Max", (3, 1, 7, 1, 11, 13), (5, 1, 9, 1, 13)),
    "slopes in NCHW": ("PRelu", (64, 56, 56), (64, 1, 1)),
    "slopes in NHWC": ("PRelu", (56, 56, 64), (64,)),
    "any power": ("Pow", (128, 384), (128, 384)),
}
EXPONENTS = [2, 3, 0.5, 2.2]
# pixels, channels, and those of the wider tensor
SLICES = [(6400, 16, 48), (1600, 64, 192), (400, 128, 384)]


def _contest(operator: str, a_shape: Shape, b_shape: Shape, exponent: float = 0) -> Contest:
    a = floats(*a_shape, low=0.1 if operator == "Pow" else -1)
    b = floats(*b_shape, low=exponent or 0.5, high=exponent or 2)
    output = blank(np.broadcast_shapes(a_shape, b_shape))
    fields = {"a": a, "b": b, "a_shape": a_shape, "b_shape": b_shape}
    is_light = operator != "Pow" or exponent in (2, 3)
    return Contest(
        bind("broadcast", op=OPERATORS[operator], output=output, **fields),
        output,
        [
            Node(
                operator, a.reshape(a_shape), Constant(exponent) if exponent else b.reshape(b_shape)
            )
        ],
        bytes_moved=a.nbytes + b.nbytes + output.nbytes if is_light else 0,
    )


def _into_slice(pixels: int, channels: int, stride: int) -> Contest:
    a, b = floats(pixels, channels), floats(pixels, channels, low=0)
    output = blank((pixels, stride))[:, :channels]
    add = partial(bind, "broadcast", op="ADD", a=a, b=b, a_shape=a, b_shape=b)
    return Contest(
        add(output=output, output_strides=output),
        output,
        [Node("Add", a, b)],
        bytes_moved=3 * a.nbytes,
        dense=add(output=blank(a.shape)),
    )


def _label(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "1"


def cases() -> Iterator[Case]:
    for name, (operator, a, b) in SHAPES.items():
        label = f"{name} {_label(a)}, {_label(b)}"
        yield Case("broadcast", label, partial(_contest, operator, a, b))
    for exponent in EXPONENTS:
        contest = partial(_contest, "Pow", (128, 384), (), exponent)
        yield Case("broadcast", f"power of {exponent} 128x384", contest)
    for shape in SLICES:
        yield Case("broadcast", "sum {}x{} of {}".format(*shape), partial(_into_slice, *shape))
