"""Fully connected layers, against MatMul with constant weights, which ONNX Runtime packs too."""

from collections.abc import Iterator
from functools import partial

from calls import bind, create
from graphs import Constant, Node

from operators.contest import Call, Case, Contest, floats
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
PLANNED_FOR_ONE_ROW = [(64, 512, 1000), (128, 384, 384), (128, 256, 24)]


def _contest(rows: int, inputs: int, outputs: int, planned_rows: int = 0) -> Contest:
    """The layer is not told how many rows it will get, as in a model with open sizes."""
    x, weights, bias = floats(rows, inputs), floats(inputs, outputs), floats(outputs)
    desc = {"input_channels": inputs, "output_channels": outputs, "inputs_first": True}
    output = blank((rows, outputs))

    def run(planned: int) -> Call:
        layer = create("linear", rows=planned, weights=weights, bias=bias, **desc)
        call: Call = bind("linear_run", layer, rows=rows, input=x, output=output)
        return call

    product = Node("MatMul", x[None], Constant(weights))
    return Contest(
        run(planned_rows),
        output,
        [Node("Add", product, Constant(bias)), Node("Gemm", x, Constant(weights), Constant(bias))],
        expected=x @ weights + bias,
        flops=2 * rows * inputs * outputs,
        peak_share=peak_share(rows),
        planned=run(rows),
    )


def cases() -> Iterator[Case]:
    for name, shape in SHAPES.items():
        yield Case("linear", f"{name} {'x'.join(map(str, shape))}", partial(_contest, *shape))
    for shape in PLANNED_FOR_ONE_ROW:
        yield Case(
            "linear", f"made for 1 {'x'.join(map(str, shape))}", partial(_contest, *shape, 1)
        )
