"""Draws layers from the whole space of descriptors, with the awkward kinds as likely as any."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from random import Random

Pair = tuple[int, int]  # vertical, horizontal

# A layer is redrawn unless it takes from some tens of microseconds to a few milliseconds.
LEAST_PRODUCTS, MOST_PRODUCTS = 200_000, 120_000_000
MOST_WINDOW_ELEMENTS, MOST_FLOATS = 8_000_000, 1_500_000
CHANNELS = (8, 12, 16, 20, 24, 32, 37, 48, 64, 80, 96, 128, 160, 192, 256, 384, 512, 1024)
SIZES = (7, 10, 13, 14, 17, 20, 28, 33, 40, 56, 65, 80, 112, 160, 224, 320, 512)


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    size: Pair
    kernel: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    groups: int = 1
    batch: int = 1
    operator: str = "Conv"  # as ONNX names it
    padded: bool = True  # by half of the window
    layout: str = "NHWC"
    planned: Pair | None = None  # the size given at creation, if it is not the true one

    def __str__(self) -> str:
        words = [self.layout, self.operator, f"{self.inputs}>{self.outputs}"]
        words += [f"g{self.groups}"] * (self.groups > 1 and not self.is_pooling)
        words.append("{}x{}x{}".format(self.batch, *self.size))
        for letter, pair in (("k", self.kernel), ("s", self.stride), ("d", self.dilation)):
            words += ["{}{}x{}".format(letter, *pair)] * (pair != (1, 1))
        words += ["unpadded"] * (not self.padded and self.kernel != (1, 1))
        return " ".join(words + (["for {}x{}".format(*self.planned)] if self.planned else []))

    @property
    def is_pooling(self) -> bool:
        return self.operator.endswith("Pool")

    @property
    def is_transposed(self) -> bool:
        return self.operator == "ConvTranspose"

    @property
    def reach(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]

    @property
    def pads(self) -> list[int]:
        """Top, left, bottom, right."""
        before = [(reach - 1) // 2 * self.padded for reach in self.reach]
        return before + [reach // 2 * self.padded for reach in self.reach]

    @property
    def output_size(self) -> list[int]:
        spare = [reach - sum(self.pads[axis::2]) for axis, reach in enumerate(self.reach)]
        axes = zip(self.size, self.stride, spare, strict=True)
        if self.is_transposed:
            return [(size - 1) * stride + extra for size, stride, extra in axes]
        return [(size - extra) // stride + 1 for size, stride, extra in axes]

    @property
    def window_elements(self) -> int:
        """Those of all windows together, which is what a peer that unfolds them has to copy."""
        windows = prod(self.size if self.is_transposed else self.output_size)
        channels = self.outputs if self.is_transposed else self.inputs
        return self.batch * windows * prod(self.kernel) * channels

    @property
    def products(self) -> int:
        channels = self.inputs if self.is_transposed else self.outputs
        return self.window_elements * channels // self.groups


def _square(random: Random, *choices: int) -> Pair:
    side = random.choice(choices)
    return side, side


def _dense(random: Random) -> Layer:
    height = random.choice(SIZES)
    return Layer(
        random.choice(CHANNELS),
        random.choice(CHANNELS),
        (height, random.choice((height, height, random.choice(SIZES)))),
        _square(random, 1, 1, 2, 3, 3, 3, 3, 4, 5, 7),
        _square(random, 1, 1, 1, 2),
        batch=random.choice((1, 1, 1, 1, 2, 4)),
        padded=random.random() < 0.8,
    )


def _odd_window(random: Random) -> Layer:
    layer, long = _dense(random), random.choice((3, 5, 7, 9, 11))
    patch = _square(random, 2, 4, 8, 16)
    return random.choice(
        (
            replace(layer, kernel=(1, long), stride=(1, 1)),
            replace(layer, kernel=(long, 1), stride=(1, 1)),
            replace(layer, kernel=(3, long), stride=random.choice(((1, 1), (2, 1), (1, 2)))),
            replace(layer, kernel=(long, long), stride=_square(random, 1, 2, 3, 4)),
            replace(layer, kernel=patch, stride=patch, padded=False),
        )
    )


def _dilated(random: Random) -> Layer:
    dilation = _square(random, 2, 2, 3, 4, 6, 12, 18)
    return replace(_dense(random), kernel=_square(random, 3, 3, 3, 5), dilation=dilation)


def _few_channels(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _odd_window))(random)
    inputs, outputs = random.choice((1, 2, 3, 3)), random.choice((1, 1, 2, 3))
    return random.choice(
        (
            replace(layer, inputs=inputs),
            replace(layer, outputs=outputs),
            replace(layer, inputs=inputs, outputs=outputs),
        )
    )


def _grouped(random: Random) -> Layer:
    groups = random.choice((2, 3, 4, 8, 16, 32, 32))
    inputs = random.choice((2, 3, 4, 8, 16, 24, 32))
    outputs = random.choice((inputs, inputs, inputs, 2 * inputs, inputs // 2))
    return replace(_dense(random), inputs=groups * inputs, outputs=groups * outputs, groups=groups)


def _depthwise(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _odd_window, _dilated))(random)
    channels = random.choice((3, 4, *CHANNELS))
    kernel = random.choice((layer.kernel, layer.kernel, _square(random, 3, 5, 7, 9, 13, 31)))
    outputs = channels * random.choice((1, 1, 1, 1, 2, 4, 8))
    return replace(layer, inputs=channels, outputs=outputs, groups=channels, kernel=kernel)


def _signal(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _dense, _few_channels, _depthwise, _grouped))(random)
    stride = random.choice((1, 1, 1, 2, 4))
    along = {
        "size": random.choice((100, 250, 1000, 4000, 16000, 50000)),
        "kernel": random.choice((3, 3, 5, 7, 7, 11, 16, 31)),
        "stride": stride,
        "dilation": random.choice((1, 1, 2, 3, 6, 12, 64)) if stride == 1 else 1,
    }
    upright = random.random() < 0.5
    size, kernel, step, dilation = ((n, 1) if upright else (1, n) for n in along.values())
    return replace(layer, size=size, kernel=kernel, stride=step, dilation=dilation)


def _tiny_images(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _dense, _depthwise, _grouped))(random)
    size, batch = _square(random, 1, 2, 3, 4, 5, 8), random.choice((16, 32, 64, 128, 256))
    kernel = _square(random, 1, 3)
    return replace(layer, size=size, batch=batch, kernel=kernel, dilation=(1, 1))


def _misplanned(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _depthwise, _signal, _tiny_images))(random)
    return replace(layer, planned=random.choice(((0, 0), _square(random, 1, 7, 28, 112))))


def _transposed(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _few_channels, _depthwise, _signal))(random)
    return replace(layer, operator="ConvTranspose")


def _pooling(random: Random) -> Layer:
    layer = random.choice((_dense, _dense, _odd_window, _signal, _tiny_images))(random)
    operator = random.choice(("MaxPool", "AveragePool"))
    channels = layer.inputs
    return replace(layer, operator=operator, outputs=channels, groups=channels, dilation=(1, 1))


KINDS: dict[str, Callable[[Random], Layer]] = {
    "dense": _dense,
    "window": _odd_window,
    "dilated": _dilated,
    "few": _few_channels,
    "grouped": _grouped,
    "depthwise": _depthwise,
    "signal": _signal,
    "tiny": _tiny_images,
    "misplanned": _misplanned,
    "transposed": _transposed,
    "pooling": _pooling,
}


def _is_worth_timing(layer: Layer) -> bool:
    tensors = layer.inputs * prod(layer.size), layer.outputs * prod(layer.output_size)
    weights = layer.inputs * layer.outputs * prod(layer.kernel) // layer.groups
    return (
        min(layer.output_size) > 0
        and LEAST_PRODUCTS <= layer.products <= MOST_PRODUCTS
        and layer.window_elements <= MOST_WINDOW_ELEMENTS
        and max(layer.batch * max(tensors), weights // 2) <= MOST_FLOATS
    )


def draw(seed: int, count: int) -> Iterator[tuple[str, Layer]]:
    """The kinds take turns. A larger count adds layers, and changes none."""
    for index in range(count):
        kind, random = list(KINDS)[index % len(KINDS)], Random(f"{seed} {index}")
        layer = KINDS[kind](random)
        while not _is_worth_timing(layer):
            layer = KINDS[kind](random)
        yield kind, replace(layer, layout=random.choice(("NHWC", "NCHW")))
