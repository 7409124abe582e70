"""Activations on their own."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from calls import bind
from graphs import activated

from operators.contest import Case, Contest, floats
from peers.native import blank

FUNCTIONS: dict[str, list[Any]] = {
    "leaky ReLU": [("LEAKY_RELU", 0.1)],
    "hard sigmoid": [("HARD_SIGMOID", 0.2, 0.5)],
    "hardswish": ["HARDSWISH"],
    "sigmoid": ["SIGMOID"],
    "SiLU": ["SILU"],
    "GELU": ["GELU"],
    "GELU through tanh": ["GELU_TANH"],
    "tanh": ["TANH"],
    "erf": ["ERF"],
    "exp": ["EXP"],
    "log": ["LOGARITHM"],
    "sqrt": ["SQRT"],
    "rsqrt": ["RSQRT"],
    "affine, hardswish, affine": [("AFFINE", 1.5, 0.25), "HARDSWISH", ("AFFINE", 0.5, -0.25)],
}
NEED_POSITIVE_INPUTS = {"log", "sqrt", "rsqrt"}
# Those with so little arithmetic that memory should bound them.
LIGHT = {"leaky ReLU", "hard sigmoid", "hardswish", "affine, hardswish, affine"}
SHAPES = [(197, 251), (6400, 128)]
# pixels, channels, and those of the wider tensor
SLICES = [(1600, 16, 32), (1600, 24, 48), (1600, 40, 120), (6400, 64, 128)]


def _contest(name: str, rows: int, length: int, stride: int = 0) -> Contest:
    low = 0.01 if name in NEED_POSITIVE_INPUTS else -6
    x, wide = floats(rows, length, low=low, high=6), blank((rows, stride or length))
    activate = partial(
        bind, "activate", activations=FUNCTIONS[name], rows=rows, length=length, input=x
    )
    return Contest(
        activate(output=wide, output_stride=stride),
        wide[:, :length],
        [activated(x, FUNCTIONS[name])],
        bytes_moved=2 * x.nbytes if name in LIGHT else 0,
        dense=activate(output=blank(x.shape)) if stride else None,
    )


def cases() -> Iterator[Case]:
    for name in FUNCTIONS:
        for rows, length in SHAPES:
            yield Case("activate", f"{name} {rows}x{length}", partial(_contest, name, rows, length))
    for name in ("SiLU", "hardswish"):
        for shape in SLICES:
            label = "{} {}x{} of {}".format(name, *shape)
            yield Case("activate", label, partial(_contest, name, *shape))
