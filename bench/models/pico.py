"""A detector of mostly depthwise convolutions, after PicoDet and NanoDet, with seeded weights."""

from onnx import ModelProto

from .graph import Array, Graph, Tensor

CLASSES = 80
BINS = 8  # a box's side is predicted as a distribution over so many distances
NECK = 96  # channels


class Pico(Graph):
    def gate(self, x: Tensor) -> Tensor:
        return self.node("HardSigmoid", x, alpha=1 / 6)

    def hardswish(self, x: Tensor) -> Tensor:
        return self.node("Mul", x, self.gate(x))

    def pointwise(self, x: Tensor, channels: int) -> Tensor:
        return self.hardswish(self.conv(x, channels))

    def depthwise(self, x: Tensor, kernel: int, stride: int = 1) -> Tensor:
        return self.conv(x, x.channels, kernel, stride, groups=x.channels)

    def separable(self, x: Tensor, kernel: int, stride: int = 1) -> Tensor:
        return self.pointwise(self.hardswish(self.depthwise(x, kernel, stride)), x.channels)

    def squeeze_excite(self, x: Tensor) -> Tensor:
        squeezed = self.conv(self.node("GlobalAveragePool", x), x.channels // 4)
        return self.node("Mul", x, self.gate(self.conv(self.node("Relu", squeezed), x.channels)))

    def shuffle(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.sample.shape
        x = self.reshape(x, 1, 2, channels // 2, height, width)
        return self.reshape(self.node("Transpose", x, perm=[0, 2, 1, 3, 4]), 1, -1, height, width)

    def halving_unit(self, x: Tensor, channels: int) -> Tensor:
        left = self.pointwise(self.depthwise(x, 3, 2), channels // 2)
        right = self.squeeze_excite(self.depthwise(self.pointwise(x, channels // 2), 3, 2))
        return self.separable(self.concat(left, self.pointwise(right, channels // 2)), 3)

    def unit(self, x: Tensor) -> Tensor:
        kept, x = self.split(x, x.channels // 2)
        x = self.pointwise(x, kept.channels // 2)
        x = self.squeeze_excite(self.concat(x, self.depthwise(x, 3)))
        return self.shuffle(self.concat(kept, self.pointwise(x, kept.channels)))

    def merge(self, *parts: Tensor) -> Tensor:
        x = self.concat(*parts)
        deep = self.separable(self.pointwise(x, NECK // 2), 5)
        return self.pointwise(self.concat(deep, self.pointwise(x, NECK // 2)), NECK)

    def pyramid(self) -> list[Tensor]:
        """Features at strides of 8, 16, 32 and 64."""
        x = self.hardswish(self.conv(self.input, 24, 3, 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
        stages = []
        for channels, units in (96, 2), (192, 6), (384, 2):
            x = self.halving_unit(x, channels)
            for _ in range(units):
                x = self.unit(x)
            stages.append(self.pointwise(x, NECK))
        between = self.merge(self.upsample(stages[2]), stages[1])
        levels = [self.merge(self.upsample(between), stages[0])]
        for lateral in between, stages[2]:
            levels.append(self.merge(self.separable(levels[-1], 5, 2), lateral))
        coarsest = [self.separable(x, 5, 2) for x in (stages[2], levels[2])]
        return [*levels, self.node("Add", *coarsest)]

    def heads(self, x: Tensor) -> list[Tensor]:
        """Scores and sides, with a row for each cell."""
        x = self.separable(self.separable(x, 5), 5)
        maps = self.node("Sigmoid", self.conv(x, CLASSES)), self.conv(x, 4 * BINS)
        rows = [self.reshape(x, 1, x.channels, -1) for x in maps]
        return [self.node("Transpose", x, perm=[0, 2, 1]) for x in rows]


def build(picture: Array) -> ModelProto:
    net = Pico(picture, opset=11)
    return net.model([output for level in net.pyramid() for output in net.heads(level)])
