"""MatMulNBits, and the three forms of a dynamically quantised product."""

import numpy as np
import pytest
from builder import Builder
from onnx import TensorProto, helper
from sessions import Kiln, assert_same, checked, stock

MICROSOFT = {"domain": "com.microsoft"}


def model_of(b, *outputs):
    model = b.model(*outputs)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def random_bytes(b, *shape):
    return b.random.integers(0, 256, shape, np.uint8)


def nibble_arrays(b, k, n, block, bits=4):
    blocks = -(-k // block)
    weights = random_bytes(b, n, blocks, block * bits // 8)
    return [weights, b.floats(n, blocks) / 8, random_bytes(b, n, -(-blocks * bits // 8))]


def nbits(b, x, k, n, block=32, arrays=None, **attributes):
    arrays = arrays or nibble_arrays(b, k, n, block)
    return b.MatMulNBits(x, *arrays, K=k, N=n, block_size=block, **MICROSOFT, **attributes)


@pytest.mark.parametrize("block", [16, 32, 64, 128, 256])
@pytest.mark.parametrize("level", [0, 4])
def test_nibbles(block, level):
    b, k, n = Builder(), 300, 70
    x, (weights, scales, zero_points) = b.input("x", [2, "rows", k]), nibble_arrays(b, k, n, block)
    forms = [weights, scales], [weights, scales.ravel(), zero_points.ravel(), "", b.floats(n)]
    model = model_of(b, *(nbits(b, x, k, n, block, form, accuracy_level=level) for form in forms))
    kiln, judge = Kiln(model), stock(model)
    assert not kiln.left()
    for rows in 1, 9:
        feed = {"x": b.floats(2, rows, k)}
        assert_same(kiln.run(feed), judge.run(None, feed), bound=1e-2 if level else 1e-5)


@pytest.mark.parametrize("level", [None, 0, 1, 2, 3, 4])
def test_only_level_four_lowers_the_precision(level):
    """Beside 1000, a block of int8 has no room for 1."""
    b, weights = Builder(), np.full((1, 1, 16), 0x88, np.uint8)
    weights[0, 0, 0] = 0x98
    attributes = {} if level is None else {"accuracy_level": level}
    y = nbits(b, b.input("x", [1, 32]), 32, 1, 32, [weights, np.ones(1, np.float32)], **attributes)
    kiln = Kiln(model_of(b, y))
    assert not kiln.left()
    x = np.array([[1000, 1] + [0] * 30], np.float32)
    assert kiln.run({"x": x})[0].item() == (0 if level == 4 else 1)


@pytest.mark.parametrize("residual_shape", [(5, 40), (3, 1, 40)])
def test_bias_residual_and_activation_are_fused(residual_shape):
    b = Builder()
    y = b.Add(nbits(b, b.input("x", [5, 64]), 64, 40), b.floats(40))
    y = b.Tanh(b.Add(y, b.input("residual", residual_shape)))
    feed = {"x": b.floats(5, 64), "residual": b.floats(*residual_shape)}
    assert checked(model_of(b, y), feed).steps() == ["MatMulNBits"]


def test_layers_share_their_packed_weights(capfd, monkeypatch):
    monkeypatch.setenv("KILN_LOG", "1")
    b = Builder()
    x, arrays = b.input("x", [3, 64]), [b.constant(each) for each in nibble_arrays(b, 64, 64, 32)]
    first = b.Relu(nbits(b, x, 64, 64, arrays=arrays))
    other_scales = nbits(b, first, 64, 64, arrays=[arrays[0], b.floats(64, 2)])
    model = model_of(b, nbits(b, b.Mul(other_scales, b.floats(64)), 64, 64, arrays=arrays))
    assert not checked(model, {"x": b.floats(3, 64)}).left()
    assert capfd.readouterr().err.count("quantised linear") == 2


@pytest.mark.parametrize("cause", ["four bits", "uint8", "g_idx", "each run", "scale of inf"])
def test_other_nibbles_are_left(cause):
    b, bits = Builder(), 8 if cause == "four bits" else 4
    arrays, feed = nibble_arrays(b, 64, 8, 32, bits), {"x": b.floats(2, 64)}
    if cause == "uint8":
        arrays[2] = b.floats(8, 2)
    elif cause == "g_idx":
        arrays.append(np.arange(64, dtype=np.int32) % 2)
    elif cause == "each run":
        feed["scales"], arrays[1] = arrays[1], b.input("scales", [8, 2])
    elif cause == "scale of inf":
        arrays[1][3, 1] = np.inf
    y = nbits(b, b.input("x", [2, 64]), 64, 8, arrays=arrays, bits=bits)
    assert cause in checked(model_of(b, y), feed).left()["MatMulNBits"]


def test_a_wrong_input_names_the_node():
    b = Builder()
    kiln = Kiln(model_of(b, nbits(b, b.input("x", ["m", "k"]), 64, 8)))
    with pytest.raises(Exception, match=r"MatMulNBits.*\[2, 63\], but the weights take 64"):
        kiln.run({"x": b.floats(2, 63)})


def byte_arrays(b, k, n, kind=np.int8, per_channel=True):
    """Of seven bits, on which stock cannot saturate."""
    shape, middle = (n,) if per_channel else (), 64 if kind == np.uint8 else 0
    weights = (b.random.integers(-64, 64, (k, n)) + middle).astype(kind)
    zero_points = np.asarray(b.random.integers(-9, 9, shape) + middle, kind)
    return weights, np.asarray(abs(b.floats(*shape)) / 100, np.float32), zero_points


def spelled_out(b, quantised, weights, scales, zero_points):
    a, scale, zero = quantised
    sums = b.Cast(b.MatMulInteger(a, weights, zero, zero_points), to=TensorProto.FLOAT)
    return b.Mul(sums, b.Mul(scale, scales))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_every_form_gives_the_bits_of_the_spelled_out_one(kind, per_channel):
    b, k, n = Builder(), 75, 37
    x, bias = b.input("x", ["batch", 3, k]), b.floats(n)
    weights, scales, zeros = byte_arrays(b, k, n, kind, per_channel)
    a, scale, zero = quantised = b.DynamicQuantizeLinear(x, outputs=3)
    model = model_of(
        b,
        b.Add(bias, spelled_out(b, quantised, weights, scales, zeros)),
        b.MatMulIntegerToFloat(a, weights, scale, scales, zero, zeros, bias, **MICROSOFT),
        b.DynamicQuantizeMatMul(x, weights, scales, zeros, bias, **MICROSOFT),
    )
    kiln, judge = Kiln(model), stock(model)
    assert not kiln.left()
    for x in b.floats(2, 3, k), b.floats(1, 3, k) + np.float32(2), b.floats(1, 3, k) * 0:
        answers = judge.run(None, {"x": x})
        assert_same(kiln.run({"x": x}), answers, bound=1e-6)
        assert_same(kiln.run({"x": x}), answers[:1] * 3, bound=0)
    assert sorted(kiln.steps()) == ["DynamicQuantizeMatMul", "MatMulIntegerToFloat", "Mul"]


def test_bytes_with_a_constant_scale_to_floats():
    b = Builder()
    weights, scales, zeros = byte_arrays(b, 20, 9)
    inputs = b.input("x", [4, 20], TensorProto.UINT8), weights, 0.05, scales, np.uint8(100), zeros
    y = b.MatMulIntegerToFloat(*inputs, b.floats(9), **MICROSOFT)
    assert not checked(model_of(b, y), {"x": random_bytes(b, 4, 20)}).left()


@pytest.mark.parametrize(
    "use", ["output", "reader", "sums", "another scale", "weights at run time"]
)
def test_steps_that_have_another_use_are_all_left(use):
    b = Builder()
    x, feed = b.Relu(b.input("x", [16, 16])), {"x": b.floats(16, 16)}
    a, scale, zero = quantised = b.DynamicQuantizeLinear(x, outputs=3)
    arrays = byte_arrays(b, 16, 8)
    whole = b.Tanh(spelled_out(b, quantised, *arrays))
    if use in ("another scale", "weights at run time"):
        other, other_scale, other_zero = b.DynamicQuantizeLinear(b.Neg(x), outputs=3)
    extra = {
        "output": lambda: scale,
        "reader": lambda: b.Transpose(a),
        "sums": lambda: b.MatMulInteger(a, arrays[0], zero),
        "another scale": lambda: spelled_out(b, (other, scale, other_zero), *arrays),
        "weights at run time": lambda: spelled_out(b, quantised, other, other_scale, other_zero),
    }[use]()
    kiln = checked(model_of(b, whole, extra), feed, optimise=False)
    assert {event["op"] for event in kiln.events("claimed")} <= {"Relu", "Neg", "Tanh"}
    assert "Tanh" in kiln.steps()


def test_sums_that_could_leave_int32_are_left():
    b, k = Builder(), 70000
    weights = np.full((k, 1), 127, np.int8)
    y = b.DynamicQuantizeMatMul(b.input("x", [1, k]), weights, 1.0, **MICROSOFT)
    assert "int32" in Kiln(model_of(b, y)).left()["DynamicQuantizeMatMul"]
