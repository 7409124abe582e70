"""The races over single convolutions in int8, with a scale for each output channel.

Inputs stay below 128. Peers that saturate in 16 bits are then right too, so that every output can
be checked; no competitor's speed depends on the values.
"""

import functools
import re
from collections.abc import Iterator
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import litert_peer
from .layers import GROUPS, Layer, sums_of
from .litert_peer import Operand
from .native import Job, Record, aligned
from .race import Case, Entrant, Tensor, Timings, check, is_capped, race


class Convolution(Record):
    _fields_ = (
        ("sizes", c_size_t * 10),
        *((name, c_void_p) for name in ("weights", "bias", "input", "output", "scales")),
    )


@dataclass(frozen=True)
class QuantisedData:
    """Images are HWC, with a scale of 1 and a zero point of 0. Weights are OIHW."""

    weights: Tensor
    bias: Tensor
    scales: Tensor
    input: Tensor
    expected: Tensor


@functools.cache
def _data(layer: Layer) -> QuantisedData:
    random = np.random.default_rng(0)
    shape = (layer.input_channels // layer.groups, layer.kernel, layer.kernel)
    weights = random.integers(-127, 128, (layer.output_channels, *shape), np.int8)
    bias = random.integers(-1000, 1000, layer.output_channels, np.int32)
    image = random.integers(0, 128, (layer.input_channels, layer.height, layer.width), np.uint8)
    sums = sums_of(layer, weights, bias, image).transpose(1, 2, 0).astype(np.float32)
    scales = (random.uniform(200, 300, len(bias)) / np.abs(sums).max()).astype(np.float32)
    expected = np.clip(np.rint(sums * scales), 0, 255)
    return QuantisedData(weights, bias, scales, image.transpose(1, 2, 0), expected)


def _enter(competitor: str, library: str, layer: Layer) -> Entrant:
    data = _data(layer)
    output = aligned(255 - data.expected, np.uint8)
    sizes = (
        *(layer.input_channels, layer.output_channels, layer.groups),
        *(layer.height, layer.width, layer.kernel, layer.stride),
        *(*data.expected.shape[:2], False),
    )
    image = aligned(data.input, np.uint8)
    record = Convolution(sizes, data.weights, data.bias, image, output, data.scales)
    return Job(f"{library}_i8_convolution", record).enter(competitor, output)


def _xnnpack(layer: Layer) -> Entrant:
    data = _data(layer)
    scales = data.scales.tolist()
    return litert_peer.convolution(
        layer,
        Operand(data.input.astype(np.int8), [1]),
        Operand(data.weights, scales),
        Operand(data.bias, scales),
        Operand(np.empty(data.expected.shape, np.int8), [1], -128),
    )


def _against_peers(layer: Layer) -> Timings:
    expected = _data(layer).expected
    peers = [_enter("oneDNN", "onednn", layer)]
    if not is_capped():
        peers.append(_xnnpack(layer))
    kiln = check(_enter("Kiln", "kiln", layer), expected, 0)
    one_level = 1.01 / expected.max()  # the peers add their bias, or round, in other ways
    return race([kiln, *(check(peer, expected, one_level) for peer in peers)])


def cases(layers: list[Layer]) -> Iterator[Case]:
    has_vnni = re.search(r"\bavx(512)?_vnni\b", Path("/proc/cpuinfo").read_text())
    suffix = "-vnni" if has_vnni and not is_capped() else ""
    for group in GROUPS:
        for layer in layers:
            if layer.group == group:
                measure = functools.partial(_against_peers, layer)
                yield Case(f"int8-{group}{suffix}", layer.name, measure)
