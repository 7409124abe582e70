"""What exporters spell out runs in few steps, and what merely looks alike keeps its meaning."""

import numpy as np
import pytest
from builder import Builder
from sessions import Kiln, checked

SHAPE = (2, 16, 9, 10)


def steps_between_convolutions(middle, opset=17):
    """The steps that `middle` adds, besides the two convolutions and the two changes of layout."""
    b = Builder(opset)
    y = b.conv(middle(b, b.conv(b.input("x", ["n", 16, "h", "w"]), 16, 16)), 16, 8, kernel=1)
    kiln = checked(b.model(y), {"x": 3 * b.floats(*SHAPE)}, optimise=False)
    assert not kiln.left()
    steps = kiln.steps()
    for expected in ["Conv", "Conv", "copy", "copy"]:
        steps.remove(expected)
    return steps


def tanh_gelu(b, x, cubic=0.044715):
    inner = b.Mul(b.Add(x, b.Mul(b.Pow(x, 3.0), cubic)), 0.7978845608)
    return b.Mul(b.Mul(x, 0.5), b.Add(b.Tanh(inner), 1.0))


def batch_norm(b, x):
    return b.BatchNormalization(x, *b.floats(3, 16), b.floats(16) + np.float32(2))


FUSED = {
    "relu6": lambda b, x: b.Clip(x, 0.0, 6.0),
    "silu": lambda b, x: b.Mul(b.Sigmoid(x), x),
    "hardswish by hard sigmoid": lambda b, x: b.Mul(x, b.HardSigmoid(x, alpha=1 / 6)),
    "hardswish by clip": lambda b, x: b.Div(b.Mul(x, b.Clip(b.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "gelu, halved last": lambda b, x: b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, 2**0.5)), 1.0)), 0.5),
    "gelu, halved first": lambda b, x: b.Mul(b.Mul(x, 0.5), b.Add(b.Erf(b.Div(x, 2**0.5)), 1.0)),
    "gelu by tanh": tanh_gelu,
    "batch norm": lambda b, x: b.Relu(batch_norm(b, x)),
    "scale and bias": lambda b, x: b.Add(b.floats(1, 16, 1, 1), b.Mul(x, b.floats(16, 1, 1))),
    "affine steps": lambda b, x: b.Add(b.Mul(b.HardSwish(b.Add(b.Mul(x, [0.5]), [1.0])), 3.0), 2.0),
    "padding": lambda b, x: b.Pad(x, [0, 0, 1, 2, 0, 0, 3, 0]),
    "two transpositions": lambda b, x: b.Transpose(
        b.Transpose(x, perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2]
    ),
    "a reshape by its own shape": lambda b, x: b.Reshape(b.Reshape(x, [0, 16, -1]), b.Shape(x)),
}


@pytest.mark.parametrize("name", FUSED)
def test_it_costs_no_step(name):
    assert steps_between_convolutions(FUSED[name]) == []


ALIKE = {
    "another slope": lambda b, x: b.Mul(x, b.HardSigmoid(x, alpha=0.17)),
    "another cubic": lambda b, x: tanh_gelu(b, x, cubic=0.05),
    "a gate on another tensor": lambda b, x: b.Mul(x, b.Sigmoid(b.Neg(x))),
    "a scale along the width": lambda b, x: b.Mul(x, b.floats(10)),
    "batch norm after ReLU": lambda b, x: batch_norm(b, b.Relu(x)),
    "padding with ones": lambda b, x: b.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], 1.0),
}


@pytest.mark.parametrize("name", ALIKE)
def test_a_lookalike_is_not_taken_for_it(name):
    assert steps_between_convolutions(ALIKE[name]) != []


def test_residuals_before_and_after_the_activation():
    def block(b, x):
        x = b.Relu(b.Add(b.conv(x, 16, 16), x))
        return b.Add(x, b.Tanh(b.conv(x, 16, 16)))

    assert steps_between_convolutions(block) == ["Conv", "Conv"]


def inverted_residual(b, x, channels=8, wide=16):
    expanded = b.Relu(b.conv(x, channels, wide, kernel=1))
    filtered = b.HardSwish(b.conv(expanded, wide, wide, group=wide))
    return expanded, b.Add(b.conv(filtered, wide, channels, kernel=1), x)


@pytest.mark.parametrize("threads", [1, 2])
def test_convolutions_of_large_images_run_as_chains(threads):
    """A chain ends at a residual, at a tensor with a second reader, and at its greatest length.
    The images are narrow and tall, so that they run in strips with a cache of 256 KiB to 4 MiB."""
    b = Builder()
    _, y = inverted_residual(b, b.input("x", ["n", 8, "h", "w"]))
    expanded, y = inverted_residual(b, y)
    for _ in range(10):
        y = b.conv(y, 8, 8, group=8)
    feeds = [{"x": b.floats(batch, 8, 6000 // batch, 24)} for batch in (1, 2)]
    kiln = checked(b.model(y, expanded), *feeds, optimise=False, threads=threads)
    assert kiln.steps().count("Conv") == 5


def test_split_and_concat_along_channels_copy_nothing():
    def block(b, x):
        first, second = b.Split(x, [6, 10], outputs=2, axis=1)
        joined = b.Concat(
            first, second, b.MaxPool(second, kernel_shape=[3, 3], pads=[1] * 4), axis=1
        )
        return b.conv(joined, 26, 16)

    assert sorted(steps_between_convolutions(block)) == ["Conv", "MaxPool"]


@pytest.mark.parametrize("is_centred", [True, False])
def test_spelled_out_normalisation_is_one_step(is_centred):
    def norm(b, x):
        x = b.Transpose(x, perm=[0, 2, 3, 1])
        d = b.Sub(x, b.ReduceMean(x, axes=[-1])) if is_centred else x
        y = b.Mul(d, b.Reciprocal(b.Sqrt(b.Add(b.ReduceMean(b.Mul(d, d), axes=[-1]), 1e-5))))
        return b.Transpose(b.Add(b.Mul(b.floats(16), y), b.floats(16)), perm=[0, 3, 1, 2])

    assert len(steps_between_convolutions(norm)) == 1


def test_a_large_mean_costs_no_digits():
    b = Builder()
    x = b.input("x", [1, 3])
    model = b.model(b.LayerNormalization(x, np.ones(3)), b.Mul(b.Sub(x, 50002.0), 0.1))
    normalised, scaled = Kiln(model).run({"x": np.float32([[50000, 50002, 50004]])})
    np.testing.assert_allclose(normalised, [[-1.2247, 0, 1.2247]], atol=1e-4)
    np.testing.assert_allclose(scaled, [[-0.2, 0, 0.2]], atol=1e-7)


def test_a_residual_that_broadcasts_at_some_sizes_only():
    b = Builder()
    y = b.Add(b.conv(b.input("x", [1, 8, "h", "w"]), 8, 8), b.input("r", [1, 8, "a", "b"]))
    sizes = [((5, 6), (5, 6)), ((5, 6), (1, 1)), ((1, 1), (5, 6)), ((5, 1), (1, 6))]
    feeds = [{"x": b.floats(1, 8, *x), "r": b.floats(1, 8, *r)} for x, r in sizes]
    assert not checked(b.model(b.Relu(y)), *feeds).left()


def test_a_tensor_that_is_also_an_output_is_not_fused_away():
    b = Builder()
    y = b.conv(b.input("x", SHAPE), 16, 16)
    gate = b.Sigmoid(y)
    checked(b.model(y, gate, b.Mul(y, gate), b.Identity(y)), {"x": b.floats(*SHAPE)})


@pytest.mark.parametrize(("kernels", "copies"), [([5], 0), ([1, 1], 0), ([3, 3], 2)])
def test_only_enough_work_pays_for_changing_the_layout(kernels, copies):
    b = Builder()
    y = b.input("x", SHAPE)
    for kernel in kernels:
        y = b.conv(y, 16, 16, kernel=kernel)
    assert checked(b.model(y), {"x": b.floats(*SHAPE)}).steps().count("copy") == copies
