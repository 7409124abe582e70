"""Conversions, and layers with weights or arithmetic of 16 bits, against ONNX Runtime."""

import numpy as np
import pytest
from calls import bind, create, ffi, kiln, succeed
from graphs import Node, evaluate
from judging import Draw, assert_close, draw_image_size, laid_out, run, window_fields
from onnx import TensorProto

TYPES = {"BF16": TensorProto.BFLOAT16, "F16": TensorProto.FLOAT16}
IN_BF16 = {"precision": "PRECISION_BF16"}


def rounded(floats, kind):
    return evaluate(Node("Cast", Node("Cast", floats, to=TYPES[kind]), to=TensorProto.FLOAT))


def converted(values, source, target):
    output = np.zeros(values.shape, np.float32 if target == "F32" else np.uint16)
    types = {"input_type": source, "output_type": target}
    succeed(bind("convert", count=values.size, input=values, output=output, **types)())
    return output


def test_conversions_of_any_bits():
    floats = np.random.default_rng(0).integers(0, 1 << 32, 1 << 18, np.uint32).view(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        answers = {"BF16": rounded(floats, "BF16"), "F16": floats.astype(np.float16)}
        for kind, answer in answers.items():
            got = converted(converted(floats, "F32", kind), kind, "F32")
            np.testing.assert_array_equal(got, answer.astype(np.float32))


@pytest.mark.parametrize("seed", range(20))
def test_linear_with_half_weights(seed):
    draw = Draw(seed)
    rows, inputs, outputs = draw.one_of(1, draw.size(1, 40)), draw.size(1, 700), draw.size(1, 300)
    kind, inputs_first = draw.one_of(*TYPES), draw.one_of(False, True)
    x, bias = draw.floats(rows, inputs), draw.floats(outputs)
    shape = (inputs, outputs) if inputs_first else (outputs, inputs)
    halves = converted(draw.floats(*shape), "F32", kind)
    widened = (
        halves.view(np.float16)
        if kind == "F16"
        else (halves.astype(np.uint32) << 16).view(np.float32)
    )
    answer = evaluate(
        Node("Gemm", x, widened.astype(np.float32), bias, transB=int(not inputs_first))
    )
    desc = {"input_channels": inputs, "output_channels": outputs, "inputs_first": inputs_first}
    layer = create("linear", {"weight_type": kind, "weights": halves}, bias=bias, **desc)
    assert_close(run("linear_run", answer.shape, layer, rows=rows, input=x), answer)


@pytest.mark.parametrize("seed", range(20))
def test_convolution_that_may_be_in_bf16(seed):
    """Whichever precision the planner takes, the answer is that of its operands."""
    draw = Draw(seed)
    kernel, pads = draw.sizes(2, 1, 3), draw.sizes(4, 0, 2)
    strides, dilations = draw.sizes(2, 1, 2), draw.sizes(2, 1, 2)
    inputs, outputs = draw.size(1, 70), draw.size(30, 130)
    x = draw.floats(draw.size(1, 2), inputs, *draw_image_size(draw, kernel, dilations))
    weights, layout = draw.floats(outputs, inputs, *kernel), draw.one_of("NCHW", "NHWC")
    sizes = {"height": x.shape[2], "width": x.shape[3]}
    desc = {"layout": layout, "input_channels": inputs, "output_channels": outputs} | sizes
    window = window_fields(kernel, strides, dilations, pads)
    conv = create("conv", IN_BF16, window=window, weights=weights, **desc)
    in_bf16 = ffi.string(kiln.kiln_f32_conv_plan(conv).method) == b"bf16"
    operands = [rounded(each, "BF16") if in_bf16 else each for each in (x, weights)]
    sums = evaluate(Node("Conv", *operands, strides=strides, dilations=dilations, pads=pads))
    answer = laid_out(sums, layout)
    got = run("conv_run", answer.shape, conv, batch=len(x), input=laid_out(x, layout), **sizes)
    assert_close(got, answer, 5e-5)
