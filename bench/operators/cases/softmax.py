"""Softmax along rows, short and long, and down columns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from calls import bind
from graphs import Node

from operators.contest import Case, Contest, floats
from peers.native import blank

ELEMENTS = 48000  # of the cases that differ only in the length of their rows
SHORT, LONG = 21, 1000
LENGTHS = (2, 3, 4, 5, 7, 9, 10, 16, 17, SHORT, 33, LONG)
# outer, channels, inner
SHAPES = {
    "OCR attention": (320, 40, 1),
    "Piper attention": (244, 61, 1),
    "MiniLM attention": (1536, 128, 1),
    "ViT attention": (591, 197, 1),
    "long attention": (512, 512, 1),
    "OCR letters": (40, 6625, 1),
    "vocabulary": (1, 50257, 1),
    "YOLO boxes": (4, 16, 8400),
    "YOLO boxes side by side": (1, 16, 33600),
    "segmentation": (1, 21, 4096),
    "two classes": (1, 2, 50176),
    "many classes": (1, 150, 1089),
    "narrow": (500, 20, 5),
    "narrow and short": (4000, 3, 4),
    "narrow and long": (1, 16000, 3),
}


def _contest(outer: int, channels: int, inner: int, in_place: bool = False) -> Contest:
    shape = (outer, channels, inner) if inner > 1 else (outer, channels)
    x, output = floats(*shape, low=-8, high=8), blank(shape)
    if in_place:
        output[...] = x
    fields = {"outer": outer, "channels": channels, "inner": inner}
    call = bind("softmax", input=output if in_place else x, output=output, **fields)
    return Contest(call, output, [Node("Softmax", x, axis=1)])


def _rows(length: int, in_place: bool) -> Contest:
    contest = _contest(ELEMENTS // length, length, 1, in_place)
    if length > SHORT:
        return contest
    return replace(contest, long_rows=_contest(ELEMENTS // LONG, LONG, 1, in_place).kiln)


def cases() -> Iterator[Case]:
    for name, shape in SHAPES.items():
        yield Case("softmax", "{} {}x{}x{}".format(name, *shape), partial(_contest, *shape))
    for length in LENGTHS:
        for in_place in (False, True):
            label = f"rows of {length}" + " in place" * in_place
            yield Case("softmax", label, partial(_rows, length, in_place))
