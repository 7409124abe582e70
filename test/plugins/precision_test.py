"""Weights go back to 16 bits only if that changes none, and bf16 multiplies only when allowed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from builder import Builder
from sessions import Kiln, assert_same, checked, stock

CPU = Path("/proc/cpuinfo").read_text()
HAS_FAST_DOT = "AuthenticAMD" in CPU and "avx512_bf16" in CPU
IS_CAPPED = bool({"KILN_MAX_ISA", "KILN_DISABLE"} & set(os.environ))
WIDTH = 256
ROUNDINGS = {
    "bf16": lambda weights: (weights.view(np.uint32) >> 16 << 16).view(np.float32),
    "f16": lambda weights: weights.astype(np.float16).astype(np.float32),
}


@pytest.fixture
def gemms(capfd, monkeypatch):
    """Gives the operations of 16 bits that the layers made since its last call multiply with."""
    monkeypatch.setenv("KILN_LOG", "1")
    return lambda: set(re.findall(r"kiln: conv2d .*?\b(\w*f16_gemm)__", capfd.readouterr().err))


def linear_model(weights, rows="rows"):
    b = Builder()
    return b.model(b.Relu(b.Add(b.MatMul(b.input("x", [rows, WIDTH]), weights), b.floats(WIDTH))))


@pytest.mark.skipif(IS_CAPPED, reason="a lower ISA may be slow to widen")
@pytest.mark.parametrize("kind", ROUNDINGS)
def test_weights_that_came_from_16_bits_go_back_to_them(kind, gemms):
    b = Builder()
    weights = ROUNDINGS[kind](b.weights(WIDTH, WIDTH))
    feeds = [{"x": b.floats(rows, WIDTH)} for rows in (1, 40)]
    checked(linear_model(weights), *feeds)
    assert gemms() == {f"f32_{kind}_gemm"}

    weights[-1, -1] = np.nextafter(weights[-1, -1], np.float32(2))
    checked(linear_model(weights), *feeds)
    assert not gemms()


def test_a_model_of_many_rows_keeps_its_weights_in_float32(gemms):
    b = Builder()
    model = linear_model(ROUNDINGS["f16"](b.weights(WIDTH, WIDTH)), rows=100)
    checked(model, {"x": b.floats(100, WIDTH)})
    assert not gemms()


def convolutions(b):
    """The twin layers share their weights, and each size needs other padding."""
    x, weights = b.input("x", [1, 64, "height", "width"]), b.weights(64, 64, 3, 3)
    twins = [b.Conv(each, weights, strides=[2, 2], auto_pad="SAME_UPPER") for each in (x, b.Neg(x))]
    model = b.model(b.conv(b.Add(b.Relu(twins[0]), twins[1]), 64, 128, kernel=1))
    return model, [{"x": b.floats(1, 64, size, size)} for size in (20, 13)]


def products(b):
    """The residual broadcasts in the second run, which then needs a layer without the Relu."""
    x, skip = b.input("x", ["rows", WIDTH]), b.input("skip", ["some", WIDTH])
    model = b.model(b.Relu(b.Add(b.MatMul(x, b.weights(WIDTH, WIDTH)), skip)))
    return model, [{"x": b.floats(50, WIDTH), "skip": b.floats(rows, WIDTH)} for rows in (50, 1)]


@pytest.mark.parametrize("make", [convolutions, products])
def test_only_precision_bf16_lowers_the_precision(make, gemms):
    model, feeds = make(Builder())
    for precision in "f32", "bf16x3":
        checked(model, *feeds, precision=precision)
        assert not gemms()

    one, three = (Kiln(model, threads, precision="bf16") for threads in (1, 3))
    for feed in feeds:
        assert_same(one.run(feed), stock(model).run(None, feed), bound=2**-6)
        np.testing.assert_array_equal(one.run(feed), three.run(feed))
    if not IS_CAPPED:
        assert gemms() == ({"bf16_gemm"} if HAS_FAST_DOT else set())


@pytest.mark.parametrize("make", ["convolutions", "products"])
def test_precision_bf16x3_reaches_the_layers(make):
    """A pin is read once in a process. Its scalar kernel stands for that of AMX."""
    script = f"import precision_test as t; t.check_bf16x3(t.{make})"
    pins = {"KILN_PIN": "f32_igemm_bf16x3__scalar_1x4"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=os.environ | pins, check=True
    )


def check_bf16x3(make):
    model, feeds = make(Builder())
    exact, rough = (Kiln(model, 1, precision=each).run(feeds[0]) for each in ("f32", "bf16x3"))
    assert_same(rough, exact, bound=2e-5)
    assert not np.array_equal(rough, exact)
