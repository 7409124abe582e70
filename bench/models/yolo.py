"""A detector of mostly 3x3 convolutions, with YOLOv8n's structure and seeded weights."""

import numpy as np
from onnx import ModelProto

from .graph import Array, Graph, Tensor

CLASSES = 80
BINS = 16  # a box's side is predicted as a distribution over so many distances


class Yolo(Graph):
    def block(self, x: Tensor, channels: int, kernel: int = 1, stride: int = 1) -> Tensor:
        x = self.conv(x, channels, kernel, stride)
        return self.node("Mul", x, self.node("Sigmoid", x))

    def c2f(self, x: Tensor, channels: int, repeats: int = 1, residual: bool = False) -> Tensor:
        parts = self.split(self.block(x, channels), channels // 2)
        for _ in range(repeats):
            x = self.block(self.block(parts[-1], channels // 2, 3), channels // 2, 3)
            parts.append(self.node("Add", parts[-1], x) if residual else x)
        return self.block(self.concat(*parts), channels)

    def sppf(self, x: Tensor) -> Tensor:
        parts = [self.block(x, x.channels // 2)]
        for _ in range(3):
            parts.append(self.node("MaxPool", parts[-1], kernel_shape=[5, 5], pads=[2] * 4))
        return self.block(self.concat(*parts), x.channels)

    def pyramid(self) -> list[Tensor]:
        """Features at strides of 8, 16 and 32."""
        stages = [self.block(self.input, 16, 3, 2)]
        for channels, repeats in (32, 1), (64, 2), (128, 2), (256, 1):
            stages.append(self.c2f(self.block(stages[-1], channels, 3, 2), channels, repeats, True))
        top = self.sppf(stages[4])
        between = self.c2f(self.concat(self.upsample(top), stages[3]), 128)
        fine = self.c2f(self.concat(self.upsample(between), stages[2]), 64)
        middle = self.c2f(self.concat(self.block(fine, 64, 3, 2), between), 128)
        return [fine, middle, self.c2f(self.concat(self.block(middle, 128, 3, 2), top), 256)]

    def head(self, x: Tensor) -> Tensor:
        branches = [
            self.conv(self.block(self.block(x, channels, 3), channels, 3), channels)
            for channels in (4 * BINS, CLASSES)
        ]
        return self.reshape(self.concat(*branches), 1, 4 * BINS + CLASSES, -1)

    def rows(self, x: Tensor, start: int, end: int) -> Tensor:
        return self.node("Slice", x, np.array([start]), np.array([end]), np.array([1]))

    def boxes(self, logits: Tensor, levels: list[Tensor]) -> Tensor:
        """Centres and sizes in pixels, from the expected distance of each side to its cell."""
        x = self.node("Transpose", self.reshape(logits, 1, 4, BINS, -1), perm=[0, 2, 1, 3])
        bins = self.weight(np.arange(BINS, dtype=np.float32).reshape(1, BINS, 1, 1))
        x = self.node("Conv", self.node("Softmax", x, axis=1), bins, kernel_shape=[1, 1])
        distances = self.reshape(x, 1, 4, -1)

        grids = [np.indices(level.sample.shape[2:], np.float32)[::-1] for level in levels]
        cells = np.concatenate([grid.reshape(1, 2, -1) for grid in grids], axis=2) + 0.5
        strides = np.repeat(np.array([8, 16, 32], np.float32), [grid[0].size for grid in grids])
        low = self.node("Sub", cells, self.rows(distances, 0, 2))
        high = self.node("Add", cells, self.rows(distances, 2, 4))
        centres = self.node("Div", self.node("Add", low, high), np.array(2, np.float32))
        return self.node("Mul", self.concat(centres, self.node("Sub", high, low)), strides[None])


def build(picture: Array) -> ModelProto:
    net = Yolo(picture, opset=17)
    levels = net.pyramid()
    cells = net.concat(*map(net.head, levels), axis=2)
    sides, classes = net.split(cells, 4 * BINS)
    return net.model([net.concat(net.boxes(sides, levels), net.node("Sigmoid", classes))])
