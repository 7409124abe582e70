"""A bad option, a wrong shape or a lack of memory names its cause, and the session lives on."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from builder import Builder
from onnx import TensorProto
from sessions import Kiln, assert_same, stock

BAD_OPTIONS = [
    ({"thread": "2"}, "no option 'thread'; there are threads, claim"),
    ({"threads": "two"}, "threads is 'two'"),
    ({"threads": "-1"}, "threads is '-1'"),
    ({"claim": "some"}, "claim is 'some'; it must be all or faster"),
    ({"precision": "f16"}, "precision is 'f16'"),
    ({"winograd": "2"}, "winograd is '2'"),
    ({"report": "/no/such/folder/report"}, "cannot write /no/such/folder/report"),
]


@pytest.mark.parametrize(("options", "message"), BAD_OPTIONS)
def test_a_bad_option(options, message):
    b = Builder()
    with pytest.raises(Exception, match=message):
        Kiln(b.model(b.Relu(b.input("x", [4]))), provider_options=options)


def test_a_bad_variable():
    code = "from builder import *; from sessions import *; b = Builder(); "
    code += "Kiln(b.model(b.input('x', [1])))"
    environment = os.environ | {"KILN_MAX_ISA": "avx3", "PYTHONPATH": str(Path(__file__).parent)}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "avx3" in result.stderr


def conv(b, x):
    return b.Conv(x, b.weights(8, 4, 3, 3), name="first")


WRONG_SHAPES = [
    (conv, (1, 5, 6, 6), "Conv node 'first': the input has 5 channels, but the weights take 4"),
    (conv, (1, 4, 2, 6), "2 by 6 is too small"),
    (conv, (4, 6, 6), r"shape \[4, 6, 6\], but must have 4 axes"),
    (lambda b, x: b.MatMul(x, b.weights(6, 3)), (2, 5), r"\[2, 5\], but the weights take 6"),
    (lambda b, x: b.MatMul(x, x), (2, 5), "cannot be multiplied"),
    (lambda b, x: b.Add(x, b.floats(6, 6)), (5, 6), r"\[5, 6\] and \[6, 6\] cannot be broadcast"),
    (lambda b, x: b.Reshape(x, [4, -1]), (3, 3), r"\[3, 3\] cannot become"),
    (lambda b, x: b.Concat(x, b.floats(1, 4, 6, 6), axis=1), (1, 4, 5, 6), "cannot be joined"),
    (lambda b, x: b.Split(x, [1, 3], axis=1, outputs=2)[0], (1, 3), "do not add up"),
    (lambda b, x: b.Softmax(x, axis=3), (2, 2), "no axis 3"),
    (lambda b, x: b.InstanceNormalization(x, *b.floats(2, 4)), (1, 3, 6), "3 channels"),
]


@pytest.mark.parametrize(("build", "shape", "message"), WRONG_SHAPES)
def test_a_wrong_shape(build, shape, message):
    b = Builder()
    model = b.model(build(b, b.input("x", None)))
    kiln, feed = Kiln(model), {"x": b.floats(1, 4, 6, 6)}
    for _ in range(2):  # before the weights are packed, and after
        with pytest.raises(Exception, match=message):
            kiln.run({"x": b.floats(*shape)})
        assert_same(kiln.run(feed), stock(model).run(None, feed))


def growing_model():
    b = Builder()
    large = b.Relu(b.Expand(b.input("x", [1]), b.input("shape", [2], TensorProto.INT64)))
    return Kiln(b.model(b.ReduceMax(large)))


def assert_survives(kiln, shape):
    with pytest.raises(Exception, match="out of memory"):
        kiln.run({"x": np.float32([2]), "shape": np.int64(shape)})
    assert kiln.run({"x": np.float32([2]), "shape": np.int64([30, 30])})[0] == 2


@pytest.mark.parametrize("size", [2**26, 2**31, 2**62])
def test_a_tensor_that_no_machine_holds(size):
    assert_survives(growing_model(), [size, size])


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer needs all the address space")
def test_a_limit_on_memory():
    kiln, limits = growing_model(), resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, limits[1]))
    try:
        assert_survives(kiln, [2**14, 2**14])
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
