"""Quantised models, in both of their forms."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from builder import Builder
from onnx import TensorProto, helper
from onnxruntime import quantization
from quantised_graph import QuantisedGraph
from sessions import Kiln, assert_same, stock

COUNT = int(os.environ.get("KILN_TEST_GRAPHS", "600")) // 3


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_graph_is_exact(seed):
    graph = QuantisedGraph(seed)
    model = graph.finished()
    kiln, judge = Kiln(model, optimise=False, threads=1 + seed % 2), stock(model)
    assert not kiln.left()
    for feed in graph.feeds():
        assert_same(kiln.run(feed), judge.run(None, feed), bound=0)


def detector():
    b = Builder(opset=13)

    def silu(x):
        return b.Mul(x, b.Sigmoid(x))

    x = b.Relu(b.conv(b.input("x", ["n", 3, 16, 16]), 3, 16, strides=[2, 2]))
    x = b.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    first, second = b.Split(silu(b.conv(x, 16, 32, kernel=1)), axis=1, outputs=2)
    y = b.Clip(b.conv(second, 16, 16, group=16), 0.0, 6.0)
    y = b.Concat(first, b.Add(b.conv(y, 16, 16, kernel=1), second), axis=1)
    y = b.AveragePool(b.LeakyRelu(b.conv(y, 32, 16)), kernel_shape=[2, 2], strides=[2, 2])
    y = b.conv(b.Resize(y, "", [1.0, 1.0, 2.0, 2.0]), 16, 24)
    y = b.Reshape(b.GlobalAveragePool(y), [0, 24])
    y = b.MatMul(b.Gemm(y, b.weights(16, 24), b.floats(16), transB=1), b.weights(16, 10))
    model = b.model(helper.make_tensor_value_info(y, TensorProto.FLOAT, ["n", 10]))
    return model, {"x": b.floats(32, 3, 16, 16) * b.floats(32, 3, 1, 1)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed):
        self.feeds = [feed]

    def get_next(self):
        return self.feeds.pop() if self.feeds else None


def quantised(folder, model, feed, form, activations, per_channel):
    onnx.save(model, folder / "float.onnx")
    quantization.quantize_static(
        folder / "float.onnx",
        folder / "int8.onnx",
        Calibration(feed),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=per_channel,
    )
    return folder / "int8.onnx"


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_model_from_quantize_static_stays_in_bytes(tmp_path, form, activations, per_channel):
    model, feed = detector()
    path = quantised(tmp_path, model, feed, form, activations, per_channel)
    kiln = Kiln(path, claim="faster")
    (exact,) = stock(model).run(None, feed)
    errors = [
        np.abs(each[0] - exact).mean() for each in (kiln.run(feed), stock(path).run(None, feed))
    ]
    assert errors[0] <= 1.05 * errors[1]
    assert errors[0] < 0.05 * np.abs(exact).mean()
    assert not kiln.left()
    steps = kiln.steps()
    assert steps.count("QuantizeLinear") == steps.count("DequantizeLinear") == 1
    assert not {"Add", "QLinearAdd", "Sigmoid", "QLinearSigmoid", "Mul"} & set(steps)


def test_every_ceiling_gives_the_same_bytes(tmp_path):
    model, feed = detector()
    path = quantised(tmp_path, model, feed, "QDQ", "QInt8", per_channel=True)
    np.savez(tmp_path / "feed.npz", **feed)
    code = (
        "import sys; from sessions import *; path = Path(sys.argv[1]);"
        "print(Kiln(path).run(dict(np.load(path.with_name('feed.npz'))))[0].tobytes().hex())"
    )
    answer = Kiln(path).run(feed)[0].tobytes().hex()
    for ceiling in ["scalar", "sse2", "avx2"] if os.uname().machine == "x86_64" else ["scalar"]:
        environment = os.environ | {"KILN_MAX_ISA": ceiling}
        command = [sys.executable, "-c", code, path]
        printed = subprocess.check_output(command, env=environment, cwd=Path(__file__).parent)
        assert printed.decode().strip() == answer, ceiling


def claimed_result(b, output, feed):
    kiln = Kiln(b.model(output))
    assert not kiln.left()
    return kiln.run(feed)[0]


@pytest.mark.parametrize("weights_are", ["constant", "given"])
def test_products_do_not_saturate(weights_are):
    b, weights = Builder(), np.int8([[120], [110]])
    feed = {"x": np.uint8([[250, 240]])}
    if weights_are == "given":
        feed["w"], weights = weights, b.input("w", [2, 1], TensorProto.INT8)
    y = b.MatMulInteger(b.input("x", [1, 2], TensorProto.UINT8), weights)
    assert claimed_result(b, y, feed).tolist() == [[56400]]


def test_padding_is_the_zero_point():
    b = Builder()
    x = b.input("x", [1, 1, 2], TensorProto.UINT8)
    y = b.ConvInteger(x, np.ones((1, 1, 3), np.uint8), np.uint8(100), pads=[1, 1])
    assert claimed_result(b, y, {"x": np.uint8([[[101, 101]]])}).tolist() == [[[2, 2]]]


def test_a_channel_of_scale_zero_keeps_its_float_bias():
    b = Builder()
    x = b.DequantizeLinear(b.input("x", [1, 1, 1, 1], TensorProto.INT8), 0.5)
    weights = b.DequantizeLinear(np.ones((2, 1, 1, 1), np.int8), [0.0, 1.0], axis=0)
    y = b.Conv(x, weights, [1.5, 1.5])
    assert claimed_result(b, y, {"x": np.int8([[[[4]]]])}).ravel().tolist() == [1.5, 3.5]


@pytest.mark.parametrize(("weight", "is_left"), [(127, True), (100, False)])
def test_sums_that_could_leave_int32_are_left(weight, is_left):
    b, depth = Builder(), 70000
    x = b.input("x", [1, depth], TensorProto.UINT8)
    y = b.MatMulInteger(x, np.full((depth, 1), weight, np.int8))
    if is_left:
        assert "int32" in Kiln(b.model(y)).left()["MatMulInteger"]
    else:
        feed = {"x": np.full((1, depth), 255, np.uint8)}
        assert claimed_result(b, y, feed).item() == depth * 255 * weight


@pytest.mark.parametrize("scale", [-1.0, np.inf, np.nan])
def test_a_bad_scale_leaves_the_whole_operator(scale):
    b, zero = Builder(), np.uint8(0)
    x = b.DequantizeLinear(b.input("x", [1, 8, 4, 4], TensorProto.UINT8), 0.1, zero)
    y = b.Conv(x, b.DequantizeLinear(np.ones((8, 8, 1, 1), np.int8), scale))
    kiln = Kiln(b.model(b.QuantizeLinear(y, 0.1, zero)), optimise=False, claim="faster")
    assert not kiln.events("claimed")
    assert any("scale of" in event["reason"] for event in kiln.events("left"))


def test_a_layer_after_a_foreign_node_keeps_its_weights():
    graph = QuantisedGraph(0, most_steps=0)
    y = graph.rounded(graph.with_conv(graph.rounded(graph.Floor(graph.tensors[-1]))))
    model, feed = graph.model(y), graph.feeds()[1]
    kiln = Kiln(model, optimise=False)
    assert_same(kiln.run(feed), stock(model).run(None, feed), bound=0)
    assert list(kiln.left()) == ["Floor"]
    assert kiln.steps().count("DequantizeLinear") == 2  # for Floor, and for the output
