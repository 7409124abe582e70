"""Fully connected layers, against MatMul with constant weights, which ONNX Runtime packs too."""

from collections.abc import Iterator
from functools import partial

from calls import bind, create
from graphs import Constant, Node

from operators.contest import Case, Contest, floats
from peers.native import blank

from .matmul import peak_share

# rows, inputs, outputs
SHAPES = {
    "MiniLM attention": (128, 384, 384),
    "MiniLM up": (128, 384, 1536),
    "MiniLM down": (128, 1536, 384),
    "OCR classes": (40, 120, 6625),
    "BERT up": (512, 768, 3072),
    "one token up": (1, 384, 1536),
    "one token down": (1, 3072, 768),
    "eight tokens up": (8, 384, 1536),
    "eight tokens down": (8, 3072, 768),
    "odd": (77, 333, 555),
}


def _contest(rows: int, inputs: int, outputs: int) -> Contest:
    """The layer is not told how many rows it will get, as in a model with open sizes."""
    x, weights, bias = floats(rows, inputs), floats(inputs, outputs), floats(outputs)
    sizes = {"input_channels": inputs, "output_channels": outputs}
    layer = create("linear", weights=weights, inputs_first=True, bias=bias, **sizes)
    output = blank((rows, outputs))
    product = Node("MatMul", x[None], Constant(weights))
    return Contest(
        bind("linear_run", layer, rows=rows, input=x, output=output),
        output,
        [Node("Add", product, Constant(bias)), Node("Gemm", x, Constant(weights), Constant(bias))],
        expected=x @ weights + bias,
        flops=2 * rows * inputs * outputs,
        peak_share=peak_share(rows),
    )


def cases() -> Iterator[Case]:
    for name, shape in SHAPES.items():
        yield Case("linear", f"{name} {'x'.join(map(str, shape))}", partial(_contest, *shape))
