"""Sums, means and maxima."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from calls import bind
from graphs import Node, integers

from operators.contest import Case, Contest, floats
from peers.native import aligned, blank

# reduction, shape, axes
SHAPES = {
    "MiniLM pooling": ("Sum", (4, 128, 384), (1,)),
    "spelt-out norm": ("Mean", (320, 120), (1,)),
    "ViT tokens": ("Mean", (197, 768), (1,)),
    "class scores": ("Max", (8400, 80), (1,)),
    "class planes": ("Max", (80, 8400), (0,)),
    "OCR letters": ("Max", (40, 6625), (1,)),
    "boxes": ("Sum", (33600, 4), (1,)),
    "pairs": ("Max", (2, 100000), (0,)),
    "colours": ("Mean", (50176, 3), (0,)),
    "batch statistics": ("Mean", (8, 64, 28, 28), (0, 2, 3)),
    "everything": ("Sum", (1000, 1001), (0, 1)),
    "wide": ("Sum", (1024, 4096), (0,)),
    "odd": ("Sum", (37, 5, 61, 13), (0, 2)),
    "odd and small": ("Max", (3000, 5, 7), (1,)),
}
# channels, side
GLOBAL_POOLS = {"ResNet": (2048, 7), "squeeze": (96, 40), "OCR": (24, 120), "odd": (75, 23)}


def _contest(reduction: str, shape: tuple[int, ...], axes: tuple[int, ...]) -> Contest:
    x = floats(*shape, low=-0.5)
    expected = getattr(np, reduction.lower())(x.astype(np.float64), axes, keepdims=True)
    output = blank(expected.shape)
    fields = {"reduction": f"REDUCE_{reduction.upper()}", "axes": sum(1 << axis for axis in axes)}
    call = bind("reduce", input=x, shape=x, output=output, **fields)
    peers = [Node(f"Reduce{reduction}", x, integers(*axes))]
    return Contest(call, output, peers, expected, bytes_moved=x.nbytes + output.nbytes)


def _global_pool(layout: str, channels: int, side: int) -> Contest:
    """Each layout is a view in NCHW order. A slice is half of the channels of a tensor in NHWC."""
    x, output = floats(1, channels, side, side, low=-0.5), blank((1, channels, 1, 1))
    pixels = np.moveaxis(x, 1, -1)
    views = {"NCHW": x, "NHWC": np.moveaxis(aligned(pixels), -1, 1)}
    views["slice"] = np.moveaxis(aligned(np.tile(pixels, 2)), -1, 1)[:, channels:]
    fields = {"reduction": "REDUCE_MEAN", "axes": 0b1100, "output": output}
    calls = {name: bind("reduce", input=v, shape=v, **fields) for name, v in views.items()}
    dense = calls["NHWC"] if layout == "slice" else None
    peers = [Node("GlobalAveragePool", x)]
    return Contest(calls[layout], output, peers, bytes_moved=x.nbytes, dense=dense)


def cases() -> Iterator[Case]:
    for name, (reduction, shape, axes) in SHAPES.items():
        label = f"{name} {reduction} {'x'.join(map(str, shape))} over {','.join(map(str, axes))}"
        yield Case("reduce", label, partial(_contest, reduction, shape, axes))
    for name, (channels, side) in GLOBAL_POOLS.items():
        for layout in ("NHWC", "NCHW", "slice"):
            label = f"{name} pooling {channels}x{side}x{side} {layout}"
            yield Case("reduce", label, partial(_global_pool, layout, channels, side))
