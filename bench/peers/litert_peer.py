"""Current XNNPACK, through a LiteRT model of one operator. A call includes some microseconds of
Python, and there is no way to cap its ISA."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from .layers import Layer
from .race import Entrant, Tensor, python_timer

TYPES = {"float32": "FLOAT32", "int8": "INT8", "int32": "INT32"}


@dataclass(frozen=True)
class Operand:
    """A tensor of floats, or of integers with one scale or one for each output channel."""

    values: Tensor
    scales: Sequence[float] = ()
    zero_point: int = 0


def _made(kind: str, **fields: object) -> Any:
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def _tensor(operand: Operand, buffer: int, channel_axis: int) -> Any:
    scales = list(operand.scales)
    zero_points = [operand.zero_point] * len(scales)
    quantisation = _made(
        "QuantizationParameters",
        scale=scales,
        zeroPoint=zero_points,
        quantizedDimension=channel_axis,
    )
    return _made(
        "Tensor",
        shape=list(operand.values.shape),
        type=getattr(schema.TensorType, TYPES[operand.values.dtype.name]),
        buffer=buffer,
        quantization=quantisation if scales else None,
    )


def _model(layer: Layer, operands: list[Operand]) -> bytes:
    depthwise = layer.groups > 1
    name = "DepthwiseConv2DOptions" if depthwise else "Conv2DOptions"
    options = _made(name, padding=schema.Padding.VALID, strideH=layer.stride, strideW=layer.stride)
    options.fusedActivationFunction = schema.ActivationFunctionType.RELU
    options.depthMultiplier = 1
    operator = _made("Operator", inputs=[0, 1, 2], outputs=[3], builtinOptions=options)
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
    code = getattr(schema.BuiltinOperator, "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D")
    places = [(0, 0), (1, 3 if depthwise else 0), (2, 0), (0, 0)]
    tensors = [_tensor(operand, *place) for operand, place in zip(operands, places, strict=True)]
    constants = [np.frombuffer(operand.values.tobytes(), np.uint8) for operand in operands[1:3]]
    model = _made(
        "Model",
        version=3,
        operatorCodes=[_made("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[
            _made("SubGraph", tensors=tensors, inputs=[0], outputs=[3], operators=[operator])
        ],
        buffers=[_made("Buffer", data=data) for data in [None, *constants]],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def convolution(
    layer: Layer, image: Operand, weights: Operand, bias: Operand, output: Operand
) -> Entrant:
    """Images are HWC and weights OIHW; only the shape and type of the output's values count. LiteRT
    has no padding of kernel // 2, so it is given an input that is padded already."""
    pads = [(layer.kernel // 2,) * 2] * 2 + [(0, 0)]
    padded = np.pad(image.values, pads, constant_values=image.zero_point)[None]
    order = (1, 2, 3, 0) if layer.groups > 1 else (0, 2, 3, 1)
    operands = [
        Operand(padded, image.scales, image.zero_point),
        Operand(weights.values.transpose(order), weights.scales),
        bias,
        Operand(output.values[None], output.scales, output.zero_point),
    ]
    interpreter = Interpreter(model_content=_model(layer, operands), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, padded)

    def fetch() -> Tensor:
        return np.asarray(interpreter.get_tensor(3)[0], np.float32) - output.zero_point

    return Entrant("current XNNPACK", python_timer(interpreter.invoke), fetch)
