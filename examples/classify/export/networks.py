"""ResNet-18 and MobileNetV2 as flat lists of layers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Clamp = tuple[float, float]
# (layer name, OIHW shape) -> weights and bias, with any batch normalisation folded in.
Parameters = Callable[[str, tuple[int, ...]], tuple[Floats, Floats]]

LINEAR, RELU, RELU6 = (-math.inf, math.inf), (0.0, math.inf), (0.0, 6.0)
CLASSES = 1000


class Kind(IntEnum):
    CONV = 0
    MAX_POOL = 1
    GLOBAL_POOL = 2
    FULLY_CONNECTED = 3


@dataclass(eq=False)
class Layer:
    """clamp(operation(source) + residual). A source of None is the picture."""

    name: str
    kind: Kind
    source: "Layer | None"
    channels: int
    kernel: int = 1
    stride: int = 1
    groups: int = 1
    clamp: Clamp = LINEAR
    residual: "Layer | None" = None
    parameters: tuple[Floats, ...] = ()


@dataclass
class Network:
    title: str
    parameters: Parameters
    labels: list[str]
    side: int = 224
    layers: list[Layer] = field(default_factory=list)

    def add(self, layer: Layer) -> Layer:
        if layer.kind in (Kind.CONV, Kind.FULLY_CONNECTED):
            inputs = (layer.source.channels if layer.source else 3) // layer.groups
            window = (layer.kernel, layer.kernel) if layer.kind == Kind.CONV else ()
            layer.parameters = self.parameters(layer.name, (layer.channels, inputs, *window))
        self.layers.append(layer)
        return layer

    def add_classifier(self, features: Layer) -> None:
        pooled = self.add(Layer("global_pool", Kind.GLOBAL_POOL, features, features.channels))
        self.add(Layer("fc", Kind.FULLY_CONNECTED, pooled, CLASSES))


def resnet18(net: Network) -> Network:
    x = net.add(Layer("conv1", Kind.CONV, None, 64, 7, 2, clamp=RELU))
    x = net.add(Layer("maxpool", Kind.MAX_POOL, x, 64, 3, 2))
    for stage, channels in enumerate((64, 128, 256, 512), 1):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 1 if channels == x.channels else 2
            y = net.add(Layer(f"{name}.conv1", Kind.CONV, x, channels, 3, stride, clamp=RELU))
            if stride > 1:
                x = net.add(Layer(f"{name}.downsample.0", Kind.CONV, x, channels, 1, stride))
            x = net.add(Layer(f"{name}.conv2", Kind.CONV, y, channels, 3, clamp=RELU, residual=x))
    net.add_classifier(x)
    return net


def mobilenetv2(net: Network) -> Network:
    x = net.add(Layer("stem", Kind.CONV, None, 32, 3, 2, clamp=RELU6))
    # Output channels, blocks, and the first block's stride.
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for stage, (channels, blocks, first_stride) in enumerate(stages):
        for block in range(blocks):
            name, y = f"block{stage}.{block}", x
            if stage > 0:
                y = net.add(Layer(f"{name}.expand", Kind.CONV, x, 6 * x.channels, clamp=RELU6))
            wide, stride = y.channels, 1 if block else first_stride
            y = net.add(Layer(f"{name}.depthwise", Kind.CONV, y, wide, 3, stride, wide, RELU6))
            shortcut = x if block else None
            x = net.add(Layer(f"{name}.project", Kind.CONV, y, channels, residual=shortcut))
    net.add_classifier(net.add(Layer("head", Kind.CONV, x, 1280, clamp=RELU6)))
    return net


def seeded(title: str, side: int = 224) -> Network:
    """An empty network whose layers get random weights that keep activations in range."""
    random = np.random.default_rng(0)

    def parameters(_name: str, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        deviation = np.float32(math.sqrt(2 / math.prod(shape[1:])))
        bias = random.standard_normal(shape[0], np.float32) * np.float32(0.1)
        return random.standard_normal(shape, np.float32) * deviation, bias

    labels = [f"class {index}" for index in range(CLASSES)]
    return Network(
        f"{title} with seeded weights: its classes mean nothing", parameters, labels, side
    )
