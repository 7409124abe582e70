"""Writes small ONNX models in few words."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """`b.Relu(x)` adds a node, and names its output. Numbers and arrays become constants."""

    def __init__(self, opset=17, seed=0, prefix="t"):
        self.opset, self.prefix = opset, prefix
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.names = [], [], [], 0

    def name(self):
        self.names += 1
        return f"{self.prefix}{self.names}"

    def floats(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def weights(self, *shape):
        return self.floats(*shape) * np.float32((3 / math.prod(shape[1:])) ** 0.5)

    def input(self, name, shape, kind=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value, name=None):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, name or self.name()))
        return self.constants[-1].name

    def node(self, operator, *inputs, outputs=1, **attributes):
        names = [self.name() for _ in range(outputs)]
        sources = [self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, sources, names, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, operator):
        return lambda *inputs, **attributes: self.node(operator, *inputs, **attributes)

    def listed(self, operator, x, since, outputs=1, **lists):
        """For the lists that were attributes before opset `since`, and are inputs from then on."""
        first = {name: value for name, value in lists.items() if isinstance(value, list)}
        rest = {name: value for name, value in lists.items() if name not in first}
        if self.opset < since:
            return self.node(operator, x, outputs=outputs, **lists)
        return self.node(operator, x, *first.values(), outputs=outputs, **rest)

    def conv(self, x, inputs, outputs, kernel=3, **attributes):
        weights = self.weights(outputs, inputs // attributes.get("group", 1), kernel, kernel)
        padding = {} if "auto_pad" in attributes else {"pads": [kernel // 2] * 4}
        return self.Conv(x, weights, self.floats(outputs), **padding | attributes)

    def graph(self, *outputs):
        results = [
            helper.make_empty_tensor_value_info(each) if isinstance(each, str) else each
            for each in outputs
        ]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, results, self.constants)

    def model(self, *outputs, ir_version=10):
        domains = sorted({each.domain for each in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=ir_version)
