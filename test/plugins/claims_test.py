"""What the plug-in takes, and what it leaves."""

import shutil

import numpy as np
import onnxruntime
import pytest
from builder import Builder
from sessions import DEVICE, LIBRARY, Kiln, assert_same, checked, settings, stock


def test_a_lone_node_is_taken_only_when_asked():
    b = Builder()
    model, feed = b.model(b.Relu(b.input("x", [4]))), {"x": b.floats(4)}
    assert "too small" in checked(model, feed, claim="faster").left()["Relu"]
    assert checked(model, feed, claim="ALL").steps() == ["Relu"]


@pytest.mark.parametrize(
    ("rows", "is_taken"), [(1, False), ("n", False), (64, False), (2048, True)]
)
def test_a_layer_must_pay_for_the_call(rows, is_taken):
    b = Builder()
    model = b.model(b.MatMul(b.input("x", [rows, 32]), b.weights(32, 32)))
    assert bool(Kiln(model, claim="faster").events("claimed")) == is_taken


@pytest.mark.parametrize(("kernel", "layers", "claimed"), [(3, 1, 0), (7, 1, 1), (3, 2, 2)])
def test_a_plain_first_layer_is_taken_only_with_others(kernel, layers, claimed):
    b = Builder()
    y = b.conv(b.input("x", [1, 3, 64, 64]), 3, 16, kernel, strides=[2, 2])
    model = b.model(y if layers == 1 else b.conv(y, 16, 16))
    assert len(Kiln(model, claim="faster").events("claimed")) == claimed


def test_a_path_through_a_foreign_node_cuts_the_region():
    b = Builder()
    y = b.conv(b.input("x", [1, 16, 6, 6]), 16, 16)
    kiln = checked(b.model(b.Add(b.conv(b.Sin(y), 16, 16), y)), {"x": b.floats(1, 16, 6, 6)})
    assert kiln.left() == {"Sin": "Kiln has no such operator"}
    assert [event["region"] for event in kiln.events("claimed")] == [0, 1, 1]


def test_weights_that_come_with_each_run_are_left():
    b = Builder()
    model = b.model(b.Conv(b.input("x", [1, 16, 6, 6]), b.input("w", [16, 16, 3, 3])))
    feed = {"x": b.floats(1, 16, 6, 6), "w": b.floats(16, 16, 3, 3)}
    assert "each run" in checked(model, feed, claim="faster").left()["Conv"]


def test_quantised_weights_of_a_float_layer_are_left_with_it():
    b = Builder()
    x = b.MatMul(b.input("x", [4, 16]), b.weights(16, 16))
    weights = b.DequantizeLinear(b.random.integers(-9, 9, (16, 16), np.int8), 0.1)
    left = Kiln(b.model(b.MatMul(x, weights)), claim="faster").left()
    assert "not bytes" in left["MatMul"]
    assert "quantised operator" in left["DequantizeLinear"]


def test_more_axes_than_kiln_has():
    b, shape = Builder(), [2] * 9
    kiln = checked(b.model(b.Relu(b.input("x", shape))), {"x": b.floats(*shape)}, claim="all")
    assert "axes" in kiln.left()["Relu"]


def test_nodes_of_an_earlier_provider_are_left_alone(tmp_path):
    """The earlier one is a copy of the plug-in under another name, which takes only the layer."""
    copy = tmp_path / "earlier.so"
    shutil.copy(LIBRARY, copy)
    copy.write_bytes(copy.read_bytes().replace(b"KilnExecutionProvider", b"NlikExecutionProvider"))
    onnxruntime.register_execution_provider_library("earlier", str(copy))
    earlier = next(each for each in onnxruntime.get_ep_devices() if each.ep_name.startswith("Nlik"))
    b = Builder()
    model = b.model(b.Relu(b.Sin(b.MatMul(b.input("x", [512, 128]), b.weights(128, 64)))))
    options, report, feed = settings(), tmp_path / "report", {"x": b.floats(512, 128)}
    options.add_provider_for_devices([earlier], {})
    options.add_provider_for_devices([DEVICE], {"claim": "all", "report": str(report)})
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, enable_fallback=False
    )
    assert_same(session.run(None, feed), stock(model).run(None, feed))
    assert "Relu" in report.read_text()
    assert "MatMul" not in report.read_text()


@pytest.mark.parametrize(("winograd", "is_used"), [("on", True), ("off", False)])
def test_winograd_can_be_traded_for_memory(winograd, is_used, capfd, monkeypatch):
    monkeypatch.setenv("KILN_LOG", "1")
    b = Builder()
    model = b.model(b.conv(b.input("x", [1, 64, 24, 24]), 64, 64))
    checked(model, {"x": b.floats(1, 64, 24, 24)}, winograd=winograd)
    log = capfd.readouterr().err
    assert "kiln: onnxruntime hands Conv" in log
    assert ("winograd" in log.lower()) == is_used


def test_the_report_holds_any_name():
    b = Builder()
    model = b.model(b.Sin(b.input("x", [4]), name='a "b"\\\n\N{SNOWMAN}'))
    assert [event["node"] for event in Kiln(model).events("left")] == ['a "b"\\\n\N{SNOWMAN}']
