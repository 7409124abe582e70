"""Small graphs of the kinds on which a plug-in tends to lose: lone layers, little work, and regions
that another operator cuts apart."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .graph import Array, Graph, Tensor

Step = Callable[[Graph, Tensor], Tensor]


def conv(channels: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> Step:
    return partial(Graph.conv, channels=channels, kernel=kernel, stride=stride, groups=groups)


def node(operator: str, *constants: Array | None, **attributes: object) -> Step:
    return lambda graph, x: graph.node(operator, x, *constants, **attributes)


def weighted(operator: str, *shape: int, **attributes: object) -> Step:
    def add(graph: Graph, x: Tensor) -> Tensor:
        weights = graph.random.standard_normal(shape, np.float32) / 16
        return graph.node(operator, x, graph.weight(weights), **attributes)

    return add


def linear(inputs: int, outputs: int) -> list[Step]:
    return [weighted("MatMul", inputs, outputs), relu]


relu = node("Relu")
cut = node("Abs")  # which Kiln leaves
pixel_shuffle = node("DepthToSpace", blocksize=3)
halve = node("MaxPool", kernel_shape=[2, 2], strides=[2, 2])

KINDS: dict[str, tuple[tuple[int, ...], list[Step]]] = {
    "lone_1x1": ((1, 64, 56, 56), [conv(128)]),
    "lone_1x1_narrow": ((1, 16, 112, 112), [conv(8)]),
    "lone_1x1_deep": ((1, 1024, 7, 7), [conv(1024)]),
    "lone_3x3": ((1, 32, 56, 56), [conv(32, 3)]),
    "lone_3x3_s2": ((1, 64, 56, 56), [conv(128, 3, 2)]),
    "lone_first": ((1, 3, 224, 224), [conv(16, 3, 2)]),
    "lone_patches": ((1, 3, 224, 224), [weighted("Conv", 192, 3, 16, 16, strides=[16, 16])]),
    "lone_depthwise": ((1, 96, 56, 56), [conv(96, 3, groups=96)]),
    "lone_dw_small": ((1, 512, 7, 7), [conv(512, 5, groups=512)]),
    "lone_grouped": ((1, 128, 28, 28), [conv(128, 3, groups=32)]),
    "lone_upward": ((1, 64, 32, 32), [weighted("ConvTranspose", 64, 32, 4, 4, strides=[2, 2])]),
    "filter": ((1, 1, 512, 512), [conv(1, 5)]),
    "spectrogram": ((1, 1, 16000), [weighted("Conv", 514, 1, 512, strides=[160])]),
    "signal": ((1, 32, 4000), [weighted("Conv", 32, 32, 3, dilations=[4]), relu] * 3),
    "cut_1x1": ((1, 64, 28, 28), [conv(64), cut] * 4),
    "cut_1x1_pairs": ((1, 16, 80, 80), [conv(16), relu, conv(16), cut] * 3),
    "cut_3x3": ((1, 16, 20, 20), [conv(16, 3), cut] * 4),
    "cut_separable": ((1, 32, 56, 56), [conv(32, 3, groups=32), conv(32), cut] * 3),
    "colour_maps": ((1, 3, 256, 256), [conv(3), relu, conv(3)]),
    "upscaler": ((1, 1, 112, 112), [conv(64, 5), relu, conv(32, 3), conv(9, 3), pixel_shuffle]),
    "digits": ((1, 1, 28, 28), [conv(8, 5), relu, halve, conv(16, 5), relu, halve]),
    "digits_batch": ((64, 1, 28, 28), [conv(8, 5), relu, halve, conv(16, 5), relu, halve]),
    "mlp_tiny": ((1, 32), [*linear(32, 64), *linear(64, 4)]),
    "mlp_row": ((1, 784), [*linear(784, 256), *linear(256, 10)]),
    "mlp_row_large": ((1, 2048), [*linear(2048, 2048), *linear(2048, 1000)]),
    "mlp_rows": ((4, 256), [*linear(256, 256), *linear(256, 10)]),
    "mlp_batch": ((256, 512), [*linear(512, 512), *linear(512, 512)]),
    "mlp_narrow": ((4096, 8), [*linear(8, 16), *linear(16, 1)]),
    "lone_product": ((128, 768), [weighted("MatMul", 768, 768)]),
    "no_layer": ((1, 32, 64, 64), [node("Sigmoid"), halve, node("Softmax")]),
}


def noise(shape: tuple[int, ...]) -> dict[str, Array]:
    return {"images": np.random.default_rng(1).standard_normal(shape, np.float32)}


def build(name: str) -> bytes:
    shape, steps = KINDS[name]
    graph = Graph(noise(shape)["images"], opset=17)
    x = graph.input
    for step in steps:
        x = step(graph, x)
    return bytes(graph.model([x]).SerializeToString())
