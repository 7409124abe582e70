"""Float layers with int4 or int8 weights, against MatMulNBits and DynamicQuantizeMatMul."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from calls import bind, create
from graphs import Constant, Node

from operators.contest import Case, Contest, floats
from peers.native import blank

# inputs, outputs, block, whether there are zero points
INT4_LAYERS = {
    "SmolLM2 query": (576, 576, 32, False),
    "SmolLM2 down": (1536, 576, 32, False),
    "Qwen up": (896, 4864, 64, True),
    "Llama query": (2048, 2048, 128, False),
    "Llama down": (8192, 2048, 32, True),
    "odd": (333, 555, 16, True),
}
INT4_ROWS = [4, 19, 128]
# rows, inputs, outputs, the weights' type
INT8_SHAPES = {
    "MiniLM attention": (128, 384, 384, np.int8),
    "MiniLM up": (128, 384, 1536, np.int8),
    "MiniLM down": (128, 1536, 384, np.int8),
    "BERT up": (256, 768, 3072, np.int8),
    "BERT down, uint8": (64, 3072, 768, np.uint8),
    "one token up": (1, 768, 3072, np.int8),
    "one token down": (1, 1536, 384, np.int8),
    "four tokens": (4, 768, 768, np.int8),
    "sixteen tokens": (16, 384, 1536, np.int8),
    "odd": (77, 333, 555, np.int8),
}


def _contest(rows: int, desc: dict[str, Any], peer: partial[Node], mean: float) -> Contest:
    x, output = floats(rows, desc["input_channels"]), blank((rows, desc["output_channels"]))
    layer = create("quantised_linear", **desc)
    run = bind("quantised_linear_run", layer, rows=rows, input=x, output=output)
    return Contest(run, output, [peer(x)], tolerance=2e-3, mean_speed_up=mean)


def _node(operator: str, constants: list[Any], x: Any, **attributes: Any) -> Node:
    inputs = [None if each is None else Constant(each) for each in constants]
    return Node(operator, x, *inputs, domain="com.microsoft", **attributes)


def _int4(rows: int, layer: tuple[int, int, int, bool], in_float: bool, mean: float) -> Contest:
    inputs, outputs, block, has_zero_points = layer
    random, blocks = np.random.default_rng(1), -(-inputs // block)
    weights = random.integers(0, 256, (outputs, blocks, block // 2), np.uint8)
    scales = floats(outputs, blocks)
    zero_points = random.integers(0, 256, (outputs, -(-blocks // 2)), np.uint8)
    arrays = {"weights": weights, "scales": scales}
    arrays |= {"zero_points": zero_points} if has_zero_points else {}
    desc: dict[str, Any] = {"input_channels": inputs, "output_channels": outputs} | arrays
    desc |= {"format": "WEIGHTS_U4", "block_size": block}
    desc |= {"input_scaling": "INPUT_FLOAT" if in_float else "INPUT_PER_BLOCK"}
    sizes = {"K": inputs, "N": outputs, "block_size": block, "accuracy_level": 0 if in_float else 4}
    return _contest(rows, desc, partial(_node, "MatMulNBits", [*arrays.values()], **sizes), mean)


def _int8(rows: int, inputs: int, outputs: int, kind: Any) -> Contest:
    """The weights have seven bits, since ONNX Runtime would saturate on more without VNNI."""
    random, is_signed = np.random.default_rng(1), kind == np.int8
    weights = (random.integers(-64, 64, (inputs, outputs)) + (0 if is_signed else 128)).astype(kind)
    zero_points = None if is_signed else random.integers(100, 156, outputs).astype(kind)
    scales, bias = floats(outputs, low=0.001, high=0.01), floats(outputs)
    arrays = {"weights": weights, "scales": scales, "zero_points": zero_points, "bias": bias}
    desc: dict[str, Any] = {"input_channels": inputs, "output_channels": outputs} | arrays
    desc |= {"format": "WEIGHTS_I8" if is_signed else "WEIGHTS_U8"}
    desc |= {"input_scaling": "INPUT_PER_TENSOR", "inputs_first": True}
    desc |= {"scale_per_channel": True, "zero_point_per_channel": True}
    return _contest(rows, desc, partial(_node, "DynamicQuantizeMatMul", [*arrays.values()]), 1.0)


def cases() -> Iterator[Case]:
    kinds = [  # the operator, its rows, whether the input stays in float, and the target
        ("int4 one row", [1], False, 1.1),
        ("int4 rows", INT4_ROWS, False, 2.0),
        ("int4 by floats one row", [1], True, 1.1),
        ("int4 by floats rows", INT4_ROWS, True, 1.0),
    ]
    for operator, row_counts, in_float, mean in kinds:
        for name, layer in INT4_LAYERS.items():
            for rows in row_counts:
                label = f"{name} {rows}x{layer[0]}x{layer[1]} in {layer[2]}s"
                yield Case(operator, label, partial(_int4, rows, layer, in_float, mean))
    for name, shape in INT8_SHAPES.items():
        label = f"{name} {'x'.join(map(str, shape[:3]))}"
        yield Case("dynamic int8", label, partial(_int8, *shape))
