"""A size left at 0 is a no-op that the log mentions, in every operator that the headers declare."""

import re

import numpy as np
import pytest
from calls import bind, create, ffi, kiln
from library import declarations

ONE_CALL = r"kiln_status kiln_(\w+)\(\s*const kiln_table\* table,\s*const \w+_args\* args\)"
EMPTY = np.zeros((2, 0), np.float32)
# What an operator needs before it looks at its sizes.
NEEDS = {"kernel_height": 1, "kernel_width": 1, "element_bytes": 4, "type": "I8"}
NEEDS |= dict.fromkeys(["shape", "a_shape"], EMPTY.T) | {"b_shape": (2, 2), "bytes": [0] * 256}
NEEDS |= {"output_type": "BF16"}
NEEDS |= {f"{name}_quantisation": ("I8", 1, 0) for name in ("a", "b", "input", "output")}


def assert_logged_only_if_asked(call, capfd, monkeypatch):
    monkeypatch.delenv("KILN_LOG", raising=False)
    assert call() == kiln.KILN_OK, ffi.string(kiln.kiln_last_error())
    assert capfd.readouterr().err == ""
    monkeypatch.setenv("KILN_LOG", "1")
    assert call() == kiln.KILN_OK
    log = capfd.readouterr().err
    assert re.fullmatch(r"kiln: an empty run of .* wrote nothing: .* is 0 .*\n", log)
    return log


@pytest.mark.parametrize("name", re.findall(ONE_CALL, declarations()))
def test_an_operator_without_weights(name, capfd, monkeypatch):
    fields = dict(ffi.typeof(getattr(kiln, f"kiln_{name}")).args[1].item.fields)
    needs = {field: value for field, value in NEEDS.items() if field in fields}
    if "broadcast" in name:
        needs["b_shape"] = (2,)
    assert_logged_only_if_asked(bind(name, **needs), capfd, monkeypatch)


@pytest.mark.parametrize(
    ("name", "sizes", "given", "blamed"),
    [
        ("conv", {"height": 4, "width": 4}, {"batch": 1}, "height or width"),
        ("conv", {"height": 4, "width": 4}, {"height": 4, "width": 4}, "batch"),
        ("linear", {"rows": 4}, {}, "rows"),
        ("fully_connected", {"batch": 4}, {}, "batch"),
    ],
)
def test_a_size_that_was_given_only_at_creation(name, sizes, given, blamed, capfd, monkeypatch):
    layer = create(name, input_channels=1, output_channels=1, weights=[2], **sizes)
    output = np.ones(16, np.float32)
    run = bind(f"{name}_run", layer, input=output.copy(), output=output, **given)
    assert blamed in assert_logged_only_if_asked(run, capfd, monkeypatch)
    assert (output == 1).all()
