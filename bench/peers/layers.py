"""Layer lists, and each layer's seeded data and reference answer."""

import csv
import functools
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from .race import BenchError, Tensor

GROUPS = ("dense3", "dense5", "strided", "pointwise", "depthwise")
LISTS = {
    "listed": Path(__file__).parents[1] / "layers.csv",
    "unlisted": Path(__file__).parents[1] / "unlisted_layers.csv",
}


@dataclass(frozen=True)
class Layer:
    """Batch 1, padding kernel // 2, bias and ReLU fused."""

    group: str
    input_channels: int
    output_channels: int
    height: int
    width: int
    kernel: int
    stride: int

    @property
    def groups(self) -> int:
        return self.input_channels if self.group == "depthwise" else 1

    @property
    def name(self) -> str:
        channels = f"{self.input_channels}-{self.output_channels}" if self.groups == 1 else ""
        channels = channels or f"dw{self.groups}"
        return f"{channels} {self.height}x{self.width} k{self.kernel} s{self.stride}"


@dataclass(frozen=True)
class LayerData:
    """Tensors are CHW and weights OIHW."""

    weights: Tensor
    bias: Tensor
    input: Tensor
    expected: Tensor


def _parse(row: list[str]) -> Layer:
    group, *cells = row
    sizes = [int(cell) for cell in cells if cell.isdecimal() and int(cell) > 0]
    if group not in GROUPS:
        raise ValueError(f"group '{group}' is not one of {', '.join(GROUPS)}")
    if not len(sizes) == len(cells) == len(fields(Layer)) - 1:
        raise ValueError("the group must be followed by six positive whole numbers")
    layer = Layer(group, *sizes)
    if group == "depthwise" and layer.input_channels != layer.output_channels:
        raise ValueError("a depthwise layer has as many output channels as input channels")
    return layer


def read_layers(path: Path) -> list[Layer]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").lower().splitlines()
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    numbered = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    header = [field.name for field in fields(Layer)]
    if not numbered or numbered[0][1] != header:
        raise BenchError(f"{path}: the first line must be {','.join(header)}")
    layers = []
    for number, row in numbered[1:]:
        try:
            layers.append(_parse(row))
        except ValueError as error:
            raise BenchError(f"{path}:{number}: {error}") from None
    return layers


def sums_of(layer: Layer, weights: Tensor, bias: Tensor, image: Tensor) -> Tensor:
    """In double precision, one tap at a time."""
    pad = layer.kernel // 2
    padded = np.pad(image.astype(np.float64), ((0, 0), (pad, pad), (pad, pad)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], axis=(1, 2))
    windows = windows[:, :: layer.stride, :: layer.stride]
    total = np.zeros((len(bias), *windows.shape[1:3])) + bias[:, None, None]
    for y, x in np.ndindex(layer.kernel, layer.kernel):
        tap, pixels = weights[:, :, y, x].astype(np.float64), windows[..., y, x]
        total += np.tensordot(tap, pixels, 1) if layer.groups == 1 else tap[..., None] * pixels
    return np.asarray(total)


@functools.cache
def layer_data(layer: Layer) -> LayerData:
    random = np.random.default_rng(0)
    filter_shape = (layer.input_channels // layer.groups, layer.kernel, layer.kernel)
    weights, bias, image = (
        random.random(shape, np.float32) - np.float32(0.5)
        for shape in (
            (layer.output_channels, *filter_shape),
            (layer.output_channels,),
            (layer.input_channels, layer.height, layer.width),
        )
    )
    expected = np.maximum(sums_of(layer, weights, bias, image), 0).astype(np.float32)
    return LayerData(weights, bias, image, expected)
