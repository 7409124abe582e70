"""Transposed and chained convolution, and what fusion and channel strides cost a layer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from calls import bind, create, ffi
from graphs import Constant, Node, activated

from operators.contest import Call, Case, Contest, floats
from peers.native import aligned, blank
from peers.race import Tensor

PEAK_SHARE, PEAK_CHANNELS = 0.85, 32


@dataclass(frozen=True)
class Layer:
    """With a height of 1 it has one dimension."""

    inputs: int
    outputs: int
    height: int
    width: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    output_pad: int = 0
    groups: int = 1
    dilation: int = 1
    transposed: bool = False
    layout: str = "NHWC"

    def __str__(self) -> str:
        shape = f"{self.inputs}>{self.outputs} {self.height}x{self.width} k{self.kernel}"
        shape += f"s{self.stride}" * (self.stride > 1) + f"d{self.dilation}" * (self.dilation > 1)
        return shape + " NCHW" * (self.layout == "NCHW")

    @property
    def rank(self) -> int:
        return 1 if self.height == 1 else 2

    def pair(self, value: int, unused: int) -> list[int]:
        return [unused if self.rank == 1 else value, value]

    def outputs_of(self, size: int) -> int:
        spare = self.dilation * (self.kernel - 1) + 1 - 2 * self.pad
        if self.transposed:
            return (size - 1) * self.stride + spare + self.output_pad
        return (size - spare) // self.stride + 1

    def planar(self, tensor: Tensor) -> Tensor:
        """A view with ONNX's axes."""
        view = tensor if self.layout == "NCHW" else np.moveaxis(tensor, -1, 1)
        return view[:, :, 0] if self.rank == 1 else view

    def shape(self, channels: int, height: int, width: int) -> tuple[int, ...]:
        planar = self.layout == "NCHW"
        return (1, channels, height, width) if planar else (1, height, width, channels)

    def input(self) -> Tensor:
        return floats(*self.shape(self.inputs, self.height, self.width))

    def output(self) -> Tensor:
        height = 1 if self.rank == 1 else self.outputs_of(self.height)
        return blank(self.shape(self.outputs, height, self.outputs_of(self.width)))

    def weights(self) -> Tensor:
        outer, inner = (self.inputs, self.outputs)[:: 1 if self.transposed else -1]
        values = floats(outer, inner // self.groups, *[self.kernel] * self.rank)
        return values * np.float32((self.groups / self.inputs) ** 0.5)

    def flops(self) -> float:
        pixels = self.height * self.width if self.transposed else self.output().size // self.outputs
        return 2 * pixels * self.weights().size

    def create(self, activations: list[Any]) -> Any:
        window = [*self.pair(self.kernel, 1), *self.pair(self.stride, 1)]
        window += [*self.pair(self.dilation, 1), *self.pair(self.pad, 0) * 2]
        bottom, right = self.pair(self.output_pad, 0)
        return create(
            "conv",
            layout=self.layout,
            input_channels=self.inputs,
            output_channels=self.outputs,
            groups=self.groups,
            window=window,
            transposed=self.transposed,
            output_pad_bottom=bottom,
            output_pad_right=right,
            weights=self.weights(),
            bias=floats(self.outputs),
            activations=activations,
            **self.size(),
        )

    def size(self) -> dict[str, int]:
        return {"height": self.height, "width": self.width}

    def bind(self, activations: list[Any], **args: Any) -> Call:
        run: Call = bind("conv_run", self.create(activations), batch=1, **self.size(), **args)
        return run

    def node(self, source: Node | None = None) -> Node:
        attributes = {
            "group": self.groups,
            "strides": [self.stride] * self.rank,
            "dilations": [self.dilation] * self.rank,
            "pads": [self.pad] * 2 * self.rank,
        } | ({"output_padding": [self.output_pad] * self.rank} if self.transposed else {})
        constants = Constant(self.weights()), Constant(floats(self.outputs))
        operator = "ConvTranspose" if self.transposed else "Conv"
        return Node(operator, source or self.planar(self.input()), *constants, **attributes)


TRANSPOSED = {
    "OCR": Layer(24, 24, 120, 160, 2, 2),
    "OCR map": Layer(24, 1, 240, 320, 2, 2),
    "Piper first": Layer(256, 128, 1, 230, 16, 8, 4),
    "Piper second": Layer(128, 64, 1, 1840, 16, 8, 4),
    "Piper third": Layer(64, 32, 1, 14720, 8, 4, 2),
    "U-Net": Layer(128, 64, 56, 56, 2, 2),
    "YOLO masks": Layer(64, 64, 80, 80, 2, 2),
    "shallow": Layer(32, 32, 64, 64, 2, 2),
    "pose": Layer(256, 256, 16, 12, 4, 2, 1),
    "generator": Layer(512, 256, 4, 4, 4, 2, 1),
    "decoder": Layer(64, 32, 48, 48, 4, 2, 1),
    "image": Layer(64, 3, 64, 64, 4, 2, 1),
    "mask": Layer(16, 1, 128, 128, 4, 2, 1),
    "style": Layer(128, 64, 32, 32, 3, 2, 1, 1),
    "odd": Layer(37, 53, 19, 23, 5, 3, 1, 2),
    "dilated": Layer(48, 48, 30, 30, 3, 2, 2, dilation=2),
    "grouped": Layer(128, 128, 28, 28, 4, 2, 1, groups=4),
    "depthwise": Layer(64, 64, 40, 40, 4, 2, 1, groups=64),
    "bilinear": Layer(21, 21, 16, 16, 16, 8, 4, groups=21),
}
ORDINARY = {
    "YOLO": Layer(16, 16, 160, 160, 3, 1, 1),
    "YOLO middle": Layer(64, 64, 40, 40, 3, 1, 1),
    "YOLO down": Layer(32, 64, 160, 160, 3, 2, 1),
    "YOLO pointwise": Layer(32, 32, 160, 160),
    "OCR pointwise": Layer(96, 192, 60, 80),
    "OCR depthwise": Layer(96, 96, 60, 80, 3, 1, 1, groups=96),
    "MiniLM linear": Layer(384, 1536, 1, 128),
}
SIGNALS = {
    "Piper": Layer(128, 128, 1, 1840, 3, 1, 1),
    "Piper dilated": Layer(64, 64, 1, 14720, 5, 1, 12, dilation=6),
    "Piper long": Layer(32, 32, 1, 58880, 7, 1, 36, dilation=12),
    "Piper last": Layer(32, 1, 1, 58880, 7, 1, 3),
}


def _block(inputs: int, outputs: int, height: int, width: int, stride: int) -> list[Layer]:
    wide = 6 * inputs
    depthwise = Layer(wide, wide, height, width, 3, stride, 1, groups=wide)
    last = Layer(wide, outputs, depthwise.outputs_of(height), depthwise.outputs_of(width))
    return [Layer(inputs, wide, height, width), depthwise, last]


CHAINS = {
    "MobileNetV2 first": _block(16, 24, 112, 112, 2),
    "MobileNetV2 second": _block(24, 24, 56, 56, 1),
    "MobileNetV2 middle": _block(32, 32, 28, 28, 1),
    "MobileNetV2 late": _block(96, 96, 14, 14, 1),
    "odd": _block(13, 19, 75, 101, 1),
    "OCR first": [
        Layer(16, 16, 240, 320, 3, 1, 1, groups=16),
        Layer(16, 32, 240, 320),
        Layer(32, 32, 240, 320, 3, 2, 1, groups=32),
        Layer(32, 48, 120, 160),
    ],
    "OCR last": [replace(TRANSPOSED[name], transposed=True) for name in ("OCR", "OCR map")],
}
UNCACHED = Layer(32, 32, 640, 640)  # its output is larger than most last-level caches
PLANAR = ["OCR pointwise", "OCR depthwise"]


def _plain(layer: Layer) -> Contest:
    output = layer.output()
    is_wide = min(layer.inputs, layer.outputs) // layer.groups >= PEAK_CHANNELS
    return Contest(
        layer.bind([], input=layer.input(), output=output),
        layer.planar(output),
        [layer.node()],
        flops=layer.flops(),
        peak_share=PEAK_SHARE if is_wide and layer.transposed else 0,
    )


def _fused(layer: Layer, activation: str) -> Contest:
    tensors = {"input": layer.input(), "output": (output := layer.output())}
    flat = {"rows": 1, "length": prod(output.shape), "input": output, "output": output}
    return Contest(
        layer.bind([activation], **tensors),
        layer.planar(output),
        [activated(layer.node(), [activation])],
        unfused=(layer.bind([], **tensors), bind("activate", activations=[activation], **flat)),
    )


def _strided(layer: Layer, with_residual: bool) -> Contest:
    """The input and the output are halves of wider tensors, and any residual is a third."""
    dense = {"input": layer.input(), "output": layer.output()}
    node = layer.node()
    if with_residual:
        dense["residual"] = floats(*dense["output"].shape)
        node = Node("Add", node, layer.planar(dense["residual"]))
    slices: dict[str, Any] = {}
    for name, tensor in dense.items():
        wide = aligned(np.tile(tensor, 3 if name == "residual" else 2))
        slices[name] = wide[..., : tensor.shape[-1]]
        slices[f"{name}_channel_stride"] = wide.shape[-1]
    strided = layer.bind([], **slices)
    return Contest(strided, layer.planar(slices["output"]), [node], dense=layer.bind([], **dense))


def _chained(layers: list[Layer]) -> Contest:
    relu6 = [("CLAMP", 0, 6)]
    node = None
    for layer in layers:
        node = activated(layer.node(node), relu6)
    tensors = [layers[0].input(), *(layer.output() for layer in layers)]
    convs = [layer.create(relu6) for layer in layers]
    steps = [
        bind("conv_run", conv, batch=1, input=tensors[i], output=tensors[i + 1], **layers[i].size())
        for i, conv in enumerate(convs)
    ]
    chain, output = ffi.new("const kiln_f32_conv*[]", [*convs, ffi.NULL]), layers[-1].output()
    return Contest(
        bind("conv_chain_run", chain, batch=1, input=tensors[0], output=output, **layers[0].size()),
        layers[-1].planar(output),
        [node],
        flops=sum(layer.flops() for layer in layers),
        one_by_one=lambda: max(step() for step in steps),
    )


def cases() -> Iterator[Case]:
    for layout, operator in (("NHWC", "conv_transpose"), ("NCHW", "conv_transpose_nchw")):
        for name, shape in TRANSPOSED.items():
            layer = replace(shape, transposed=True, layout=layout)
            yield Case(operator, f"{name} {shape}", partial(_plain, layer))
    for name, layer in SIGNALS.items():
        yield Case("conv_1d", f"{name} {layer}", partial(_plain, layer))
    for name, layers in CHAINS.items():
        yield Case("conv_chain", f"{name} {layers[0]}", partial(_chained, layers))
    planar = [replace(ORDINARY[name], layout="NCHW") for name in PLANAR]
    for activation in ("SILU", "GELU", "HARDSWISH"):
        for layer in [*ORDINARY.values(), *planar, UNCACHED]:
            yield Case("conv_fused", f"{activation} {layer}", partial(_fused, layer, activation))
    for layer in [*ORDINARY.values(), replace(TRANSPOSED["YOLO masks"], transposed=True)]:
        yield Case("conv_strided", f"{layer}", partial(_strided, layer, False))
        yield Case("conv_strided", f"{layer} + residual", partial(_strided, layer, True))
