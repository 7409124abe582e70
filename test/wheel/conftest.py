"""Fresh environments that hold only the wheel and what it asks for, and a small model."""

import sys

import numpy as np
import onnx
import pytest
from outside import ROOT, run


@pytest.fixture(scope="session")
def wheel():
    (only,) = (ROOT / "build/wheels").iterdir()
    return only


def install(folder, *requirements):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run("pip", "--python", folder, "install", "--only-binary=:all:", "--no-compile", *requirements)
    return folder / "bin/python"


@pytest.fixture(scope="session")
def newest(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("newest") / "with space", wheel)


@pytest.fixture(scope="session")
def oldest(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("oldest"), wheel, "onnxruntime==1.23.*")


@pytest.fixture(scope="session")
def too_old(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("too_old")
    return install(folder, "--no-deps", wheel, "numpy", "onnxruntime==1.22.*")


@pytest.fixture(params=["oldest", "newest"])
def python(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Two convolutions for Kiln, then a node that it has no kernel for."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        small (float[batch, 32, height, width] x) => (float[batch, 32, height, width] y) {
          [first] a = Conv <pads = [1, 1, 1, 1]> (x, w)
          [relu] b = Relu(a)
          [second] c = Conv <pads = [1, 1, 1, 1]> (b, w)
          [atan] y = Atan(c)
        }""")
    weights = np.random.default_rng(0).standard_normal((32, 32, 3, 3), np.float32) / 16
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    path = tmp_path_factory.mktemp("model") / "small model.onnx"
    onnx.save(model, path)
    return path
