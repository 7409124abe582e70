"""Races kiln_f32_frame_to_tensor against OpenCV doing the same steps, on one core."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from calls import bind, ffi, kiln, succeed
from PIL import Image

from peers.native import aligned, blank
from peers.race import BenchError, Entrant, Tensor, check, pin_to_first_core, python_timer, race

MEAN = (123.675, 116.28, 103.53)
SCALE = 1 / 58
TARGET = 2.0
# What OpenCV's rotate and flip do to give each orientation, in as few calls as possible.
TURNS: dict[tuple[int, bool], Callable[..., Any]] = {
    (0, False): lambda image, _: image,
    (0, True): lambda image, to: cv2.flip(image, 1, to),
    (90, False): lambda image, to: cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE, to),
    (90, True): cv2.transpose,
    (180, False): lambda image, to: cv2.flip(image, -1, to),
    (270, False): lambda image, to: cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE, to),
}


@dataclass(frozen=True)
class Case:
    format: str
    frame: tuple[int, int]  # width and height
    tensor: tuple[int, int]  # likewise, before it is turned
    degrees: int
    mirror: bool
    antialias: bool

    @property
    def name(self) -> str:
        sizes = "{}x{} to {}x{}".format(*self.frame, *self.tensor)
        steps = [f"turn {self.degrees}"] * (self.degrees != 0) + ["mirror"] * self.mirror
        return " ".join([self.format, sizes, *steps, *["antialias"] * self.antialias])


def cases() -> Iterator[Case]:
    sizes = [((1920, 1080), (224, 224)), ((1920, 1080), (640, 360)), ((1280, 720), (640, 360))]
    sizes += [((640, 480), (300, 300)), ((4032, 3024), (384, 288))]
    for antialias, (frame, tensor), turn in product((False, True), sizes, TURNS):
        degrees, mirror = turn
        if frame[1] == 1080 or turn in [(0, False), (90, False)]:
            yield Case("BGR", frame, tensor, degrees, mirror, antialias)
        if frame[1] == 1080 and turn == (90, False):
            yield Case("NV12", frame, tensor, degrees, mirror, antialias)


def _pixels(case: Case) -> Tensor:
    """Smooth enough for Kiln's triangle and OpenCV's box to agree within a few levels."""
    coarse = np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8)
    bgr = cv2.resize(coarse, case.frame)
    if case.format == "BGR":
        return aligned(bgr, np.uint8)
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    chroma = planes[case.frame[1] :].reshape(2, -1).T.reshape(-1, case.frame[0])
    return aligned(np.concatenate([planes[: case.frame[1]], chroma]), np.uint8)


def _as_bgr(case: Case, pixels: Tensor, to: Tensor | None = None) -> Any:
    return pixels if case.format == "BGR" else cv2.cvtColor(pixels, cv2.COLOR_YUV2BGR_NV12, to)


def _expected(case: Case, pixels: Tensor) -> Tensor:
    bgr = _as_bgr(case, pixels)
    if case.antialias:
        resized = np.asarray(Image.fromarray(bgr).resize(case.tensor, Image.Resampling.BILINEAR))
    else:
        resized = cv2.resize(bgr, case.tensor)
    turned = np.rot90(resized, -case.degrees // 90)[:, :: -1 if case.mirror else 1]
    return np.asarray((turned[..., ::-1] - np.array(MEAN)) * SCALE).transpose(2, 0, 1)


def _kiln(case: Case, pixels: Tensor, output: Tensor) -> Callable[[], object]:
    camera = {"pixels": pixels, "width": case.frame[0], "height": case.frame[1]}
    camera |= {"format": case.format, "order": "ORDER_RGB", "layout": "NCHW"}
    camera |= {"mean": MEAN, "scale": [SCALE] * 3, "output": output}
    camera |= {"output_height": output.shape[1], "output_width": output.shape[2]}
    steps = {"rotation": case.degrees // 90, "mirror": case.mirror, "antialias": case.antialias}
    call: Callable[[], int] = bind("frame_to_tensor", camera=camera, **steps)
    succeed(call())
    return call


def _opencv(case: Case, pixels: Tensor, output: Tensor) -> Callable[[], object]:
    """It turns the picture after shrinking it, and writes into buffers that are made once."""
    bgr = np.empty((*case.frame[::-1], 3), np.uint8)
    small = np.empty((*case.tensor[::-1], 3), np.uint8)
    turned = np.empty((*output.shape[1:], 3), np.uint8)
    method = cv2.INTER_AREA if case.antialias else cv2.INTER_LINEAR
    turn, blob = TURNS[case.degrees, case.mirror], output[None]
    options = cv2.dnn.Image2BlobParams((SCALE,) * 3, mean=MEAN, swapRB=True)

    def run() -> None:
        cv2.resize(_as_bgr(case, pixels, bgr), case.tensor, small, interpolation=method)
        cv2.dnn.blobFromImageWithParams(turn(small, turned), blob, options)

    return run


def _race(case: Case, seconds: float) -> tuple[float, float]:
    pixels = _pixels(case)
    expected = _expected(case, pixels)
    output = blank(expected.shape)
    entrants = []
    for name, prepare, levels in ("Kiln", _kiln, 1.5), ("OpenCV", _opencv, 6):
        entrant = Entrant(name, python_timer(prepare(case, pixels, output)), lambda: output)
        output.fill(np.nan)
        entrants.append(check(entrant, expected, levels * SCALE / np.abs(expected).max()))
    times = race(entrants, seconds)
    return times["Kiln"].seconds, times["OpenCV"].seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench camera", description=__doc__)
    parser.add_argument("--filter", default="", metavar="RE", help="searched in each case's name")
    parser.add_argument("--seconds", type=float, default=0.1, metavar="S", help="for each case")
    options = parser.parse_args()
    cv2.setNumThreads(0)
    pin_to_first_core()
    isa = ffi.string(kiln.kiln_table_describe(ffi.NULL).isa).decode()
    print(f"Kiln on {isa}, OpenCV {cv2.__version__}. ! marks a ratio under {TARGET}.")
    print(f"{'':<52}{'Kiln us':>9}{'OpenCV us':>11}{'ratio':>7}")
    try:
        for case in cases():
            if not re.search(options.filter, case.name):
                continue
            ours, theirs = _race(case, options.seconds)
            mark = " !" * (theirs < TARGET * ours)
            print(f"{case.name:<52}{ours * 1e6:9.0f}{theirs * 1e6:11.0f}{theirs / ours:7.2f}{mark}")
    except (BenchError, re.error) as error:
        sys.exit(f"bench: error: {error}")


if __name__ == "__main__":
    main()
