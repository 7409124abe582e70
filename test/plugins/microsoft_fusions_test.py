"""ONNX Runtime's own fusions of transformer layers mean what they do in stock, in few steps."""

import itertools

import numpy as np
import pytest
from builder import Builder
from sessions import Kiln, checked

MICROSOFT = {"domain": "com.microsoft"}
SHAPE = (2, 5, 24)
WIDTH = SHAPE[-1]
SKIP_NORMS = {"SkipLayerNormalization": 2, "SkipSimplifiedLayerNormalization": 1}  # parameters


def layer(b):
    return b.MatMul(b.input("x", ["n", "length", WIDTH]), b.weights(WIDTH, WIDTH))


def skip_norm(b, operator, x, skip, parameters, **attributes):
    """Its output and its sum."""
    y, *_, total = b.node(
        operator, x, skip, *b.floats(parameters, WIDTH), outputs=4, **MICROSOFT, **attributes
    )
    b.nodes[-1].output[1:3] = ["", ""]
    return y, total


@pytest.mark.parametrize("operator", SKIP_NORMS)
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("gives_sum", [False, True])
def test_the_bias_and_the_skip_go_into_the_layer(operator, has_bias, gives_sum):
    b = Builder()
    y, total = skip_norm(b, operator, layer(b), "x", SKIP_NORMS[operator] + has_bias, epsilon=0.1)
    if not gives_sum:
        del b.nodes[-1].output[1:]
    model = b.model(y, total) if gives_sum else b.model(y)
    kiln = checked(model, {"x": b.floats(*SHAPE)}, optimise=False)
    assert not kiln.left()
    assert kiln.steps() == ["MatMul", operator]


@pytest.mark.parametrize("operator", SKIP_NORMS)
@pytest.mark.parametrize("skip_shape", [SHAPE, (1, *SHAPE[1:]), SHAPE[1:]])
def test_sums_feed_the_next_skip_and_epsilon_is_tiny(operator, skip_shape):
    b = Builder()
    y, total = skip_norm(b, operator, b.input("x", SHAPE), b.input("skip", skip_shape), 1)
    model = b.model(y, *skip_norm(b, operator, y, total, 1))
    feed = {"x": b.floats(*SHAPE) / 1000, "skip": b.floats(*skip_shape) / 1000}
    assert not checked(model, feed, optimise=False).left()


def test_a_skip_norm_that_gives_its_mean_is_left():
    b = Builder()
    x = b.input("x", SHAPE)
    y, _ = b.SkipLayerNormalization(x, x, b.floats(WIDTH), outputs=2, **MICROSOFT)
    assert "mean" in Kiln(b.model(y), optimise=False).left()["SkipLayerNormalization"]


def test_a_skip_of_the_wrong_shape_is_an_error():
    b = Builder()
    x, skip = (b.input(name, ["n", name, WIDTH]) for name in ("x", "skip"))
    kiln = Kiln(b.model(*skip_norm(b, "SkipLayerNormalization", x, skip, 2)))
    with pytest.raises(Exception, match=r"SkipLayerNormalization.*broadcast"):
        kiln.run({"x": b.floats(*SHAPE), "skip": b.floats(2, 4, WIDTH)})


@pytest.mark.parametrize("axis", [-1, 1])
def test_simplified_layer_normalisation(axis):
    b = Builder()
    y = b.SimplifiedLayerNormalization(b.input("x", SHAPE), b.floats(*SHAPE[axis:]), axis=axis)
    assert not checked(b.model(y), {"x": b.floats(*SHAPE) + 1}).left()


GELUS = {
    "bias": lambda b, x: b.BiasGelu(x, b.floats(WIDTH), **MICROSOFT),
    "fast": lambda b, x: b.FastGelu(x, **MICROSOFT),
    "fast with a bias": lambda b, x: b.FastGelu(x, b.floats(WIDTH), **MICROSOFT),
    "plain": lambda b, x: b.Gelu(x, **MICROSOFT),
    "quick": lambda b, x: b.QuickGelu(x, **MICROSOFT),
    "quick as SiLU": lambda b, x: b.QuickGelu(x, alpha=1.0, **MICROSOFT),
    "quick, mirrored": lambda b, x: b.QuickGelu(x, alpha=-2.0, **MICROSOFT),
}


@pytest.mark.parametrize("name", GELUS)
def test_a_gelu_goes_into_the_layer(name):
    b = Builder()
    model = b.model(GELUS[name](b, layer(b)))
    kiln = checked(model, {"x": 2 * b.floats(*SHAPE)}, optimise=False)
    assert not kiln.left()
    assert kiln.steps() == ["MatMul"]


def test_a_quick_gelu_without_a_slope_is_left():
    b = Builder()
    model = b.model(b.QuickGelu(layer(b), alpha=0.0, **MICROSOFT))
    assert "alpha is 0" in checked(model, {"x": b.floats(*SHAPE)}).left()["QuickGelu"]


def as_given(matrices, is_transposed, has_rows_first):
    matrices = matrices.swapaxes(-1, -2) if is_transposed and matrices.ndim > 1 else matrices
    return np.ascontiguousarray(np.moveaxis(matrices, -2, 0) if has_rows_first else matrices)


@pytest.mark.parametrize("flags", itertools.product([0, 1], repeat=4), ids=str)
def test_fused_matmul_transposes(flags):
    b = Builder()
    feed = {"a": as_given(b.floats(2, 3, 4, 5), *flags[:2])}
    feed["b"] = as_given(b.floats(2, 3, 5, 6), *flags[2:])
    attributes = dict(zip(["transA", "transBatchA", "transB", "transBatchB"], flags, strict=True))
    inputs = [b.input(name, value.shape) for name, value in feed.items()]
    model = b.model(b.FusedMatMul(*inputs, alpha=0.25, **attributes, **MICROSOFT))
    assert checked(model, feed, optimise=False).steps() == ["FusedMatMul"]


@pytest.mark.parametrize("shape", [(5,), (4, 5), (2, 4, 5)])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 1), (1, 0)])
def test_fused_matmul_with_constant_weights(shape, trans_a, trans_b):
    b = Builder()
    x, weights = as_given(b.floats(*shape), trans_a, 0), as_given(b.floats(5, 6), trans_b, 0)
    y = b.FusedMatMul(
        b.input("x", x.shape), weights, alpha=3.0, transA=trans_a, transB=trans_b, **MICROSOFT
    )
    assert not checked(b.model(y), {"x": x}, optimise=False).left()
