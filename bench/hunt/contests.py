"""Sets up a drawn layer in Kiln and in ONNX Runtime."""

from dataclasses import replace
from typing import Any

import numpy as np
from calls import bind, create, ffi, kiln
from graphs import Constant, Node

from operators.contest import Contest, floats
from peers.native import aligned, blank

from .layers import Layer


def _attributes(layer: Layer) -> dict[str, Any]:
    steps = {"kernel_shape": layer.kernel, "strides": layer.stride, "pads": layer.pads}
    return steps if layer.is_pooling else steps | {"dilations": layer.dilation}


def _plan_in_words(conv: Any) -> str:
    plan = kiln.kiln_f32_conv_plan(conv)
    return f"{ffi.string(plan.method).decode()} {plan.winograd_tile or ''}".strip()


def prepare(layer: Layer) -> tuple[Contest, str]:
    """The contest, and how Kiln computes it. The peer takes only NCHW."""
    x = floats(layer.batch, layer.inputs, *layer.size)
    axis = 1 if layer.layout == "NCHW" else -1
    shape = (layer.batch, layer.outputs, *layer.output_size)
    output = aligned(np.moveaxis(blank(shape), 1, axis))
    args = {"batch": layer.batch, "height": layer.size[0], "width": layer.size[1]}
    tensors = {"input": aligned(np.moveaxis(x, 1, axis)), "output": output}
    window = (*layer.kernel, *layer.stride, *layer.dilation, *layer.pads)
    contest = Contest(lambda: 0, np.moveaxis(output, axis, 1))
    if layer.is_pooling:
        pooling = f"POOL_{layer.operator.removesuffix('Pool').upper()}"
        fields = {"pooling": pooling, "layout": layer.layout, "channels": layer.inputs}
        run = bind("pooling", window=window, **fields, **args, **tensors)
        return replace(contest, kiln=run, peers=[Node(layer.operator, x, **_attributes(layer))]), ""

    outer, inner = (layer.inputs, layer.outputs)[:: 1 if layer.is_transposed else -1]
    weights, bias = floats(outer, inner // layer.groups, *layer.kernel), floats(layer.outputs)
    height, width = layer.planned or layer.size
    conv = create(
        "conv",
        layout=layer.layout,
        height=height,
        width=width,
        input_channels=layer.inputs,
        output_channels=layer.outputs,
        groups=layer.groups,
        window=window,
        transposed=layer.is_transposed,
        weights=weights,
        bias=bias,
    )
    constants = Constant(weights), Constant(bias)
    peer = Node(layer.operator, x, *constants, group=layer.groups, **_attributes(layer))
    run = bind("conv_run", conv, **args, **tensors)
    return replace(contest, kiln=run, peers=[peer]), _plan_in_words(conv)
