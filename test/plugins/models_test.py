"""Models as people have them."""

import threading

import numpy as np
import onnx
import pytest
from builder import Builder
from onnx import TensorProto, helper
from sessions import Kiln, assert_same, checked, stock


def network(b, x, **attributes):
    y = b.Relu(b.conv(x, 3, 16, strides=[2, 2], **attributes))
    y = b.Concat(y, b.Add(y, b.conv(y, 16, 16, group=16)), axis=1)
    return b.Gemm(b.Flatten(b.GlobalAveragePool(y)), b.weights(10, 32), b.floats(10), transB=1), y


def dynamic_model(**attributes):
    b = Builder()
    return b, b.model(*network(b, b.input("x", ["n", 3, "h", "w"]), **attributes))


def packings(capfd):
    return sum(" -> " in line for line in capfd.readouterr().err.splitlines())


@pytest.mark.parametrize("padding", [{}, {"auto_pad": "SAME_UPPER"}])
def test_more_sizes_than_plans_are_kept(padding):
    b, model = dynamic_model(**padding)
    feeds = [{"x": b.floats(1 + i % 3, 3, 1 + i, 20 - i)} for i in range(20)]
    assert not checked(model, *feeds, *feeds[:3]).left()


def test_weights_are_packed_once(capfd, monkeypatch):
    monkeypatch.setenv("KILN_LOG", "1")
    b, model = dynamic_model()
    checked(model, *({"x": b.floats(1, 3, 8 + i, 8)} for i in range(12)))
    assert packings(capfd) == 3


def test_an_empty_batch():
    b, model = dynamic_model()
    logits, features = Kiln(model).run({"x": b.floats(0, 3, 8, 8)})
    assert (logits.shape, features.shape) == ((0, 10), (0, 32, 4, 4))


def test_an_empty_cache_of_keys():
    b = Builder()
    x = b.MatMul(b.input("x", [1, "new", 8]), b.weights(8, 8))
    keys = b.Concat(b.input("past", [1, "old", 8]), x, axis=1)
    scores = b.Softmax(b.MatMul(x, b.Transpose(keys, perm=[0, 2, 1])))
    sizes = [(3, 0), (1, 3), (0, 2)]
    feeds = [{"x": b.floats(1, new, 8), "past": b.floats(1, old, 8)} for new, old in sizes]
    assert not checked(b.model(keys, b.MatMul(scores, keys)), *feeds).left()


def test_weights_in_an_external_file(tmp_path):
    b, model = dynamic_model()
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert not checked(path, {"x": b.floats(1, 3, 9, 9)}).left()


def test_layers_that_share_weights_but_not_what_follows():
    b = Builder()
    x, matrix = b.input("x", [1, 8, 12, 8]), b.constant(b.weights(8, 8))
    weights = b.constant(b.weights(8, 8, 3, 3))
    small = b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    heads = [b.Conv(each, weights, pads=[1] * 4) for each in (x, small, x)]
    heads = b.Relu(heads[0]), b.Tanh(heads[1]), b.Mul(heads[2], b.floats(8, 1, 1))
    products = (
        b.Relu(b.MatMul(x, matrix)),
        b.Mul(b.MatMul(x, matrix), 2.0),
        b.Mul(x, weights_row(b)),
    )
    checked(b.model(*heads, *products), {"x": b.floats(1, 8, 12, 8)}, optimise=False)


def weights_row(b):
    return b.Gather(b.constants[0].name, 0)


def old_export(ir_version):
    b = Builder(opset=9)
    y = b.conv(b.input("x", [1, 3, 9, 9]), 3, 16)
    y = b.BatchNormalization(y, *b.floats(3, 16), b.floats(16) + np.float32(2))
    y = b.Reshape(b.conv(b.Relu(y), 16, 16), [1, -1])
    for each in b.constants:
        b.input(each.name, each.dims, each.data_type)
    return b, b.model(y, ir_version=ir_version)


@pytest.mark.parametrize("ir_version", [3, 7])
def test_weights_listed_as_inputs_are_packed_once(ir_version, capfd, monkeypatch):
    monkeypatch.setenv("KILN_LOG", "1")
    b, model = old_export(ir_version)
    kiln = checked(model, *[{"x": b.floats(1, 3, 9, 9)}] * 3)
    assert not kiln.left()
    assert packings(capfd) == 2
    assert "BatchNormalization" not in kiln.steps()


def test_a_caller_overrides_each_weight():
    b, model = old_export(7)
    kiln, judge, feed = Kiln(model), stock(model), {"x": b.floats(1, 3, 9, 9)}
    for each in b.constants:
        weights = onnx.numpy_helper.to_array(each).copy()
        for _ in range(2):  # first as the default, and then changed where it lies, at its end
            given = feed | {each.name: weights}
            assert_same(kiln.run(given), judge.run(None, given))
            weights.flat[-1] = 1296 if weights.dtype == np.int64 else 2.5
        assert_same(kiln.run(feed), judge.run(None, feed))


def test_an_index_that_a_caller_may_override():
    b = Builder()
    y = b.Gather(b.conv(b.input("x", [2, 8, 6, 6]), 8, 8), b.constant(0, "index"))
    b.input("index", [], TensorProto.INT64)
    feed = {"x": b.floats(2, 8, 6, 6)}
    assert list(checked(b.model(y), feed, feed | {"index": np.array(1)}).left()) == ["Gather"]


def test_both_branches_of_an_if():
    b = Builder()
    x = b.Relu(b.conv(b.input("x", [1, 8, 6, 6]), 8, 8))
    outer_weights = b.constant(b.weights(8, 8, 1, 1))
    branches = {}
    for name in ["then", "else"]:
        inner = Builder(seed=len(branches), prefix=name)
        y = inner.Add(inner.Conv(inner.conv(x, 8, 8), outer_weights), x)
        branches[f"{name}_branch"] = inner.graph(helper.make_tensor_value_info(y, 1, None))
    y = b.conv(b.Add(b.If(b.input("which", [], TensorProto.BOOL), **branches), x), 8, 8)
    feeds = [{"x": b.floats(1, 8, 6, 6), "which": np.array(which)} for which in (True, False)]
    kiln = checked(b.model(y), *feeds)
    assert list(kiln.left()) == ["If"]
    assert kiln.steps().count("Conv") == 6


def test_the_body_of_a_loop():
    b, body = Builder(), Builder(prefix="body")
    body.input("turn", [], TensorProto.INT64)
    goes_on = body.Identity(body.input("goes_on", [], TensorProto.BOOL))
    state = body.Tanh(body.MatMul(body.input("state", [4, 16]), body.weights(16, 16)))
    ends = [helper.make_tensor_value_info(*each) for each in [(goes_on, 9, []), (state, 1, None)]]
    y = b.Loop(5, True, b.input("x", [4, 16]), body=body.graph(*ends))
    assert checked(b.model(y), {"x": b.floats(4, 16)}).steps() == ["MatMul"]


def test_shapes_that_depend_on_a_runs_data():
    b = Builder()
    x = b.conv(b.input("x", [1, 4, 6, 6]), 4, 4)
    scales = b.Mul(b.input("scales", [4]), [1.0, 1.0, 2.0, 2.0])
    y = b.Slice(
        b.Resize(x, "", scales),
        b.input("start", [1], TensorProto.INT32),
        np.int32([9]),
        np.int32([3]),
    )
    feeds = [
        {"x": b.floats(1, 4, 6, 6), "scales": np.float32([1, 1, s, s]), "start": np.int32([start])}
        for s, start in [(1, 0), (1, 2), (1.5, 2), (1, 0)]
    ]
    assert list(checked(b.model(y), *feeds).left()) == ["Mul"]


def in_threads(work, count=6):
    failures = []

    def guarded(index):
        try:
            work(index)
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=guarded, args=[i]) for i in range(count)]
    for step in (threading.Thread.start, threading.Thread.join):
        for each in threads:
            step(each)
    assert not failures


def test_many_threads_call_one_session():
    b, model = dynamic_model()
    feeds = [{"x": b.floats(1, 3, 20 + i, 30)} for i in range(13)]
    judge, kiln = stock(model), Kiln(model, threads=2)
    answers = [judge.run(None, feed) for feed in feeds]

    def work(index):
        for turn in range(100):
            which = turn * (index + 1) % len(feeds)
            assert_same(kiln.run(feeds[which]), answers[which])

    in_threads(work)


def test_many_sessions_come_and_go():
    b, model = dynamic_model()
    feed = {"x": b.floats(1, 3, 12, 12)}
    in_threads(lambda index: [checked(model, feed, threads=1 + index % 2) for _ in range(5)])
