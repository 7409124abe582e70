"""The races over image conversion and scale, which memory should limit."""

from collections.abc import Iterator
from ctypes import c_float, c_size_t, c_void_p
from functools import partial

import numpy as np

from . import ncnn_peer
from .native import Job, Record, aligned, blank
from .race import Case, Entrant, Tensor, Timings, check, race

MEAN = np.array([123.675, 116.28, 103.53], np.float32)
SCALE = 1 / 58


class Picture(Record):
    _fields_ = (
        ("height", c_size_t),
        ("width", c_size_t),
        ("pixels", c_void_p),
        ("mean", c_void_p),
        ("scale", c_float),
        ("output", c_void_p),
    )


def _random_pixels(height: int, width: int) -> Tensor:
    return aligned(
        np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8), np.uint8
    )


def _normalise(bgr: Tensor) -> Tensor:
    return ((bgr[..., ::-1].astype(np.float64) - MEAN) * SCALE).transpose(2, 0, 1)


def _converters(job: str, pixels: Tensor, output: Tensor, *options: int) -> Iterator[Entrant]:
    """Both write the same output, so check each before taking the next."""
    picture = Picture(*pixels.shape[:2], pixels, MEAN, SCALE, output)
    for competitor in ("Kiln", "OpenCV"):
        output.fill(np.nan)
        yield Job(f"{competitor.lower()}_{job}", picture, *options).enter(competitor, output)


def _image(side: int) -> Timings:
    pixels = _random_pixels(side, side)
    expected = _normalise(pixels)
    output = blank(expected.shape)
    entrants = [check(entrant, expected) for entrant in _converters("image", pixels, output)]
    entrants.append(check(ncnn_peer.image_to_tensor(pixels, MEAN, SCALE), expected))
    memset = Job("memset", output, output.nbytes).enter("memset", output)
    return race([*entrants, check(memset, np.zeros(1))])


def _scale(length: int) -> Timings:
    values = aligned(np.random.default_rng(0).random(length, np.float32))
    output = blank(values.shape)
    kiln = Job("kiln_scale", output, values, length, np.array([3, -1], np.float32))
    memcpy = Job("memcpy", output, values, values.nbytes)
    return race(
        [
            check(kiln.enter("Kiln", output), values * 3 - 1),
            check(memcpy.enter("memcpy", output), values),
        ]
    )


def cases() -> Iterator[Case]:
    for side in (224, 640):
        yield Case("image", f"BGR {side}x{side}", partial(_image, side))
    for kilo in (64, 256, 1024, 4096, 16384):
        yield Case("scale", f"{kilo}K floats", partial(_scale, kilo * 1024))
