"""The same network for other runtimes: NCHW `picture` in, `logits` out."""

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from .networks import LINEAR, RELU, Floats, Kind, Layer, Network

OPSET = 17


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[object] = []
        self.constants: list[object] = []
        self.results: dict[Layer | None, str] = {None: "picture"}

    def node(self, operator: str, *inputs: str | Floats, **attributes: object) -> str:
        """Returns the name of the node's output."""
        name = f"{operator}{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(inputs)]
        for given, known_as in zip(inputs, names, strict=True):
            if not isinstance(given, str):
                self.constants.append(numpy_helper.from_array(given, known_as))
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def add(self, layer: Layer) -> None:
        x = self.results[layer.source]
        window = {
            "kernel_shape": [layer.kernel] * 2,
            "strides": [layer.stride] * 2,
            "pads": [layer.kernel // 2] * 4,
        }
        match layer.kind:
            case Kind.CONV:
                x = self.node("Conv", x, *layer.parameters, group=layer.groups, **window)
            case Kind.MAX_POOL:
                x = self.node("MaxPool", x, **window)
            case Kind.GLOBAL_POOL:
                x = self.node("Flatten", self.node("GlobalAveragePool", x))
            case Kind.FULLY_CONNECTED:
                x = self.node("Gemm", x, *layer.parameters, transB=1)
        if layer.residual:
            x = self.node("Add", x, self.results[layer.residual])
        if layer.clamp == RELU:
            x = self.node("Relu", x)
        elif layer.clamp != LINEAR:
            x = self.node("Clip", x, *(np.array(bound, np.float32) for bound in layer.clamp))
        self.results[layer] = x


def build(net: Network) -> ModelProto:
    graph = _Graph()
    for layer in net.layers:
        graph.add(layer)
    rename = helper.make_node("Identity", [graph.results[net.layers[-1]]], ["logits"])
    picture = helper.make_tensor_value_info(
        "picture", TensorProto.FLOAT, [1, 3, net.side, net.side]
    )
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, len(net.labels)])
    return helper.make_model_gen_version(
        helper.make_graph([*graph.nodes, rename], net.title, [picture], [logits], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
