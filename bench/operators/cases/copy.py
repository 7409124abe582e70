"""Transpositions and slices, through the strided copy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from calls import bind
from graphs import Node, integers

from operators.contest import Case, Contest, floats
from peers.native import aligned

Shape = tuple[int, ...]
# the input's shape, the permutation, and the bytes of an element
TRANSPOSITIONS: dict[str, tuple[Shape, Shape, int]] = {
    "image to NHWC": ((3, 640, 640), (1, 2, 0), 4),
    "image to NCHW": ((224, 224, 3), (2, 0, 1), 4),
    "features to NHWC": ((64, 56, 56), (1, 2, 0), 4),
    "features to NCHW": ((80, 80, 64), (2, 0, 1), 4),
    "aligned planes to NHWC": ((96, 64, 64), (1, 2, 0), 4),
    "few channels to NCHW": ((160, 160, 24), (2, 0, 1), 4),
    "wide planes to NCHW": ((160, 160, 32), (2, 0, 1), 4),
    "classes to NCHW": ((129, 129, 21), (2, 0, 1), 4),
    "small planes to NHWC": ((1024, 7, 7), (1, 2, 0), 4),
    "YOLO head": ((144, 8400), (1, 0), 4),
    "YOLO head back": ((8400, 144), (1, 0), 4),
    "boxes": ((4, 8400), (1, 0), 4),
    "boxes back": ((8400, 4), (1, 0), 4),
    "box bins": ((4, 16, 8400), (1, 0, 2), 4),
    "shuffle in NCHW": ((2, 58, 784), (1, 0, 2), 4),
    "shuffle in NHWC": ((784, 2, 58), (0, 2, 1), 4),
    "heads": ((128, 12, 32), (1, 0, 2), 4),
    "narrow heads": ((320, 8, 15), (1, 0, 2), 4),
    "keys": ((197, 12, 64), (1, 2, 0), 4),
    "pixel shuffle": ((3, 2, 2, 112, 112), (0, 3, 1, 4, 2), 4),
    "square": ((1024, 1024), (1, 0), 4),
    "odd": ((7, 33, 19, 41), (2, 0, 3, 1), 4),
    "bytes to NHWC": ((64, 56, 56), (1, 2, 0), 1),
    "byte image to NCHW": ((224, 224, 3), (2, 0, 1), 1),
    "byte image to NHWC": ((3, 640, 640), (1, 2, 0), 1),
    "halves": ((333, 777), (1, 0), 2),
    "indices": ((200, 300), (1, 0), 8),
}
# the input's shape, and the start, end and step on its last axis
SLICES: dict[str, tuple[Shape, tuple[int, int, int]]] = {
    "half of the channels": ((6400, 64), (32, 64, 1)),
    "a third of the features": ((197, 2304), (768, 1536, 1)),
    "corners of boxes": ((25200, 85), (0, 4, 1)),
    "every other column": ((960, 320), (0, 320, 2)),
    "reversed": ((192, 700), (699, -701, -1)),
}


def _contest(view: Any, peer: Node) -> Contest:
    output = aligned(np.zeros(view.shape, view.dtype), view.dtype)
    call = bind("copy", element_bytes=view.itemsize, input=view, shape=view, output=output)
    return Contest(call, output, [peer], view.copy(), tolerance=0, bytes_moved=2 * output.nbytes)


def _transposition(shape: Shape, order: Shape, element_bytes: int) -> Contest:
    x: Any = floats(*shape, high=100)
    if element_bytes != x.itemsize:
        x = aligned(x.astype(f"i{element_bytes}"), np.dtype(f"i{element_bytes}"))
    return _contest(x.transpose(order), Node("Transpose", x, perm=order))


def _slice(shape: Shape, steps: tuple[int, int, int]) -> Contest:
    x = floats(*shape)
    start, end, step = steps
    peer = Node("Slice", x, integers(start), integers(end), integers(-1), integers(step))
    return _contest(x[..., start:end:step], peer)


def _label(name: str, shape: Shape) -> str:
    return f"{name} {'x'.join(map(str, shape))}"


def cases() -> Iterator[Case]:
    for name, (shape, order, size) in TRANSPOSITIONS.items():
        yield Case("copy", _label(name, shape), partial(_transposition, shape, order, size))
    for name, (shape, steps) in SLICES.items():
        yield Case("copy", _label(name, shape), partial(_slice, shape, steps))
