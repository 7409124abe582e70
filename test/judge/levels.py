"""Quantised tensors in NumPy."""

from typing import NamedTuple

import numpy as np
from calls import constant


class Quantisation(NamedTuple):
    """As a field, it is a kiln_quantisation."""

    type: str
    scale: float
    zero_point: int

    @property
    def dtype(self):
        return {"I8": np.int8, "U8": np.uint8}[self.type]

    def struct(self):
        return constant(self.type), self.scale, self.zero_point

    def every(self):
        return np.arange(256).astype(self.dtype)

    def draw(self, draw, *shape):
        """Any bytes, and the lowest and the highest often."""
        limits = np.iinfo(self.dtype)
        values = draw.random.integers(limits.min - 20, limits.max + 20, shape)
        return np.asarray(values.clip(limits.min, limits.max), self.dtype)

    def centred(self, x):
        return x.astype(np.int32) - self.zero_point

    def dequantise(self, x):
        return self.centred(x).astype(np.float32) * np.float32(self.scale)

    def round(self, levels):
        limits = np.iinfo(self.dtype)
        whole = np.rint(np.nan_to_num(levels)).astype(np.float64) + self.zero_point
        return whole.clip(limits.min, limits.max).astype(self.dtype)

    def quantise(self, numbers):
        return self.round(numbers / np.float32(self.scale))


def draw_quantisation(draw, may_be_zero=False):
    """Round scales put many results on ties or next to them, and a few scales are absurd."""
    usual = [float(np.exp2(2 * draw.floats() - 5)) for _ in range(10)]
    rare = draw.one_of(1e-6, 1e-18, 1e37, *[0.0] * may_be_zero)
    scale = draw.one_of(*usual, 0.03125, 0.0625, 0.025, 0.05, 0.1, rare)
    name = draw.one_of("I8", "U8")
    zero_point = draw.one_of(0, 255, *draw.sizes(4, 60, 200)) - 128 * (name == "I8")
    return Quantisation(name, scale, zero_point)


def bytes_slice(draw, tensor):
    """A copy as a slice along the last axis of a wider tensor, and its stride, which may be 0."""
    before, after = draw.one_of((0, 0), draw.sizes(2, 0, 5), draw.sizes(2, 0, 70))
    wide = np.pad(np.ascontiguousarray(tensor), [(0, 0)] * (tensor.ndim - 1) + [(before, after)])
    return wide[..., before : before + tensor.shape[-1]], wide.shape[-1] if before + after else 0
