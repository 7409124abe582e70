"""Builds an ONNX graph with seeded weights, node by node, in the form that PyTorch exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]


@dataclass(frozen=True)
class Tensor:
    name: str
    sample: Array  # its value on a seeded picture

    @property
    def channels(self) -> int:
        return int(self.sample.shape[1])

    def declared(self) -> object:
        element = helper.np_dtype_to_tensor_dtype(self.sample.dtype)
        return helper.make_tensor_value_info(self.name, element, self.sample.shape)


class Graph:
    """Each node is run as it is added, so that shapes and the spread of values are known."""

    def __init__(self, picture: Array, opset: int) -> None:
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.input = Tensor("images", picture)
        self.nodes: list[object] = []
        self.weights: list[TensorProto] = []

    def node(self, operator: str, *inputs: Tensor | Array | None, **attributes: object) -> Tensor:
        return self._add(operator, inputs, 1, attributes)[0]

    def split(self, x: Tensor, first: int) -> list[Tensor]:
        """The first so many channels, and the rest."""
        sizes = np.array([first, x.channels - first])
        if self.opset < 13:
            return self._add("Split", [x], 2, {"axis": 1, "split": sizes.tolist()})
        return self._add("Split", [x, sizes], 2, {"axis": 1})

    def concat(self, *parts: Tensor, axis: int = 1) -> Tensor:
        return self.node("Concat", *parts, axis=axis)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.node("Reshape", x, np.array(shape))

    def upsample(self, x: Tensor) -> Tensor:
        region = np.empty(0, np.float32) if self.opset < 13 else None
        scales = np.array([1, 1, 2, 2], np.float32)
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", x, region, scales, mode="nearest", **rounding)

    def conv(
        self, x: Tensor, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> Tensor:
        """Scaled to outputs near 1, as a folded batch normalisation leaves them."""
        window: dict[str, object] = {
            "dilations": [1, 1],
            "group": groups,
            "kernel_shape": [kernel] * 2,
            "pads": [kernel // 2] * 4,
            "strides": [stride] * 2,
        }
        shape = (channels, x.channels // groups, kernel, kernel)
        weights = self.random.standard_normal(shape, np.float32)
        trial = helper.make_node("Conv", [x.name, "weights"], ["y"], **window)
        (unscaled,) = self._run(trial, [x, Tensor("weights", weights)])
        weights /= float(f"{unscaled.std():.2g}")  # rounded, to be the same on every CPU
        bias = self.random.standard_normal(channels, np.float32) / 4
        return self.node("Conv", x, self.weight(weights), self.weight(bias), **window)

    def weight(self, value: Array) -> Tensor:
        self.weights.append(numpy_helper.from_array(value, f"weight_{len(self.weights)}"))
        return Tensor(self.weights[-1].name, value)

    def model(self, outputs: Sequence[Tensor]) -> ModelProto:
        declared = [output.declared() for output in outputs]
        return self._model(self.nodes, [self.input], declared, self.weights)

    def _add(
        self,
        operator: str,
        inputs: Sequence[Tensor | Array | None],
        count: int,
        attributes: dict[str, object],
    ) -> list[Tensor]:
        given = [self._constant(x) if isinstance(x, np.ndarray) else x for x in inputs]
        name = f"{operator}_{len(self.nodes)}"
        outputs = [f"{name}_output_{index}" for index in range(count)]
        names = [x.name if x else "" for x in given]
        self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        samples = self._run(self.nodes[-1], [x for x in given if x])
        return [Tensor(*pair) for pair in zip(outputs, samples, strict=True)]

    def _constant(self, value: Array) -> Tensor:
        name = f"Constant_{len(self.nodes)}"
        tensor = numpy_helper.from_array(value)
        self.nodes.append(helper.make_node("Constant", [], [f"{name}_output"], name, value=tensor))
        return Tensor(f"{name}_output", value)

    def _model(
        self, nodes: list[object], inputs: list[Tensor], outputs: list[object], weights: list[Any]
    ) -> ModelProto:
        graph = helper.make_graph(nodes, "main", [x.declared() for x in inputs], outputs, weights)
        opset = helper.make_opsetid("", self.opset)
        return helper.make_model_gen_version(graph, opset_imports=[opset])

    def _run(self, node: Any, inputs: list[Tensor]) -> list[Array]:
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
        model = self._model([node], inputs, outputs, []).SerializeToString()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return list(session.run(None, {x.name: x.sample for x in inputs}))
