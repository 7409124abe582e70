"""The races over image conversion and scale, which memory should limit."""

from collections.abc import Iterator
from ctypes import c_size_t, c_void_p
from functools import partial

import numpy as np

from . import ncnn_peer
from .native import Job, Record, aligned, blank
from .race import BenchError, Case, Entrant, Tensor, Timings, check, race

MEAN = np.array([123.675, 116.28, 103.53], np.float32)
SCALE = 1 / 58
LETTERBOX_SIDE = 640


class Picture(Record):
    _fields_ = (
        ("height", c_size_t),
        ("width", c_size_t),
        ("pixels", c_void_p),
        ("mean", c_void_p),
        ("scale", c_void_p),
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
    picture = Picture(*pixels.shape[:2], pixels, MEAN, np.full(3, SCALE, np.float32), output)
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


def _resize_rows(image: Tensor, rows: int) -> Tensor:
    """Linear, with half-pixel centres, for shrinking."""
    centres = (np.arange(rows) + 0.5) * len(image) / rows - 0.5
    above = centres.astype(int)
    weight = (centres - above)[:, None, None]
    return np.asarray(image[above] * (1 - weight) + image[above + 1] * weight)


def _letterbox(height: int, width: int) -> Timings:
    pixels = _random_pixels(height, width)
    rows = height * LETTERBOX_SIDE // width
    resized = _resize_rows(_resize_rows(pixels, rows).swapaxes(0, 1), LETTERBOX_SIDE).swapaxes(0, 1)
    bar = (LETTERBOX_SIDE - rows) // 2
    expected = _normalise(np.pad(resized, ((bar, bar), (0, 0), (0, 0))))
    one_level = SCALE / np.abs(expected).max()
    entrants, outputs = [], []
    for entrant in _converters("letterbox", pixels, blank(expected.shape), LETTERBOX_SIDE):
        entrants.append(check(entrant, expected, one_level))
        outputs.append(entrant.output().copy())
    if np.ptp(outputs, axis=0).max() > SCALE:
        raise BenchError("Kiln is more than one pixel level from OpenCV")
    return race(entrants)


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
    # 1920 shrinks by exactly 3, which needs no blending; 1600 shows the general case.
    for width, height in ((1920, 1080), (1600, 1200)):
        yield Case("letterbox", f"BGR {width}x{height}", partial(_letterbox, height, width))
    for kilo in (64, 256, 1024, 4096, 16384):
        yield Case("scale", f"{kilo}K floats", partial(_scale, kilo * 1024))
