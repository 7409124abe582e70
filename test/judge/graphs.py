"""Small ONNX graphs, written as nested nodes: Node("Add", Node("MatMul", x, Constant(w)), y)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Constant:
    """An input that is part of the model, as weights are."""

    value: Any


class Node:
    """An input is a node, a constant, None for one left out, or a value that is fed at run time.
    Integer arrays keep their type; every other value, a Python int too, becomes float32."""

    def __init__(self, operator: str, *inputs: Any, **attributes: Any) -> None:
        self.operator, self.inputs, self.attributes = operator, inputs, attributes


def integers(*values: int) -> Constant:
    """Axes, sizes, pads and the like."""
    return Constant(np.array(values, np.int64))


def _tensor(value: Any) -> NDArray[Any]:
    is_integer = isinstance(value, np.ndarray) and value.dtype.kind in "iub"
    return np.asarray(value, None if is_integer else np.float32, order="C")


def _describe(name: str, tensor: NDArray[Any]) -> Any:
    element_type = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(name, element_type, tensor.shape)


def open_session(last: Node, level: str = "ENABLE_ALL") -> tuple[Any, dict[str, NDArray[Any]]]:
    """A session of ONNX Runtime on one thread, and what to feed it. A node may set `opset`,
    `domain` and a number of `outputs` beside its attributes."""
    nodes, constants, feed = [], [], {}
    names = {id(None): ""}
    opsets = {"": 22, "com.microsoft": 1}

    def name_of(source: Any) -> str:
        if id(source) in names:
            return names[id(source)]
        name = names[id(source)] = f"t{len(names)}"
        if isinstance(source, Node):
            attributes = dict(source.attributes)
            opsets[""] = attributes.pop("opset", opsets[""])
            inputs = [name_of(each) for each in source.inputs]
            outputs = [name, *(f"{name}_{i}" for i in range(1, attributes.pop("outputs", 1)))]
            nodes.append(helper.make_node(source.operator, inputs, outputs, **attributes))
        elif isinstance(source, Constant):
            constants.append(numpy_helper.from_array(_tensor(source.value), name))
        else:
            feed[name] = _tensor(source)
        return name

    outputs = [helper.make_empty_tensor_value_info(name_of(last))]
    inputs = [_describe(name, tensor) for name, tensor in feed.items()]
    graph = helper.make_graph(nodes, last.operator, inputs, outputs, constants)
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    return onnxruntime.InferenceSession(model.SerializeToString(), options), feed


def evaluate(last: Node) -> NDArray[Any]:
    session, feed = open_session(last)
    return np.asarray(session.run(None, feed)[0])


def activated(x: Any, activations: list[Any]) -> Any:
    """`x`, then the nodes that mean what this list means to Kiln: ["SILU", ("CLAMP", 0, 6)]."""
    for step in activations:
        op, alpha, beta, *_ = (step, 0, 0) if isinstance(step, str) else (*step, 0, 0)
        x = {
            "CLAMP": Node("Clip", x, Constant(alpha), Constant(beta)),
            "LEAKY_RELU": Node("LeakyRelu", x, alpha=float(alpha)),
            "HARD_SIGMOID": Node("HardSigmoid", x, alpha=float(alpha), beta=float(beta)),
            "HARDSWISH": Node("HardSwish", x),
            "SILU": Node("Mul", x, Node("Sigmoid", x)),
            "GELU_TANH": Node("Gelu", x, approximate="tanh"),
            "LOGARITHM": Node("Log", x),
            "RSQRT": Node("Reciprocal", Node("Sqrt", x)),
            "AFFINE": Node("Add", Node("Mul", x, Constant(alpha)), Constant(beta)),
        }.get(op, Node(op.title(), x))
    return x


def fused(x: Any, residual: Any, activations: list[Any], residual_last: bool = False) -> Any:
    """`x`, then an operator's optional residual and its activations."""
    if residual is None:
        return activated(x, activations)
    if residual_last:
        return Node("Add", activated(x, activations), residual)
    return activated(Node("Add", x, residual), activations)
