"""python -m kiln compare and tune."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from outside import run

SHAPE = "--shape=x=1x32x20x24"


def compare(python, *arguments):
    return json.loads(run(python, "-m", "kiln", "compare", *arguments, "--seconds=0", "--json"))


def save(signature, body):
    text = f'<ir_version: 8, opset_import: ["" : 17]> g {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), "other.onnx")
    return "other.onnx"


def test_compare_as_json(python, model):
    np.savez("feed.npz", x=np.random.default_rng(0).random((2, 32, 20, 24), np.float32))
    result = compare(python, model, "--inputs=feed.npz", "--threads=2")
    assert result.keys() >= {"version", "cpu", "isa", "profile", "onnxruntime_version", "model"}
    assert (result["format_version"], result["threads"], result["options"]) == (1, 2, {})
    described = {"name": "x", "shape": [2, 32, 20, 24], "type": "float32", "made_up": False}
    assert result["inputs"] == [described]
    assert 0 < result["largest_difference"] < 1e-4
    assert result["repeatable"]
    for side in result["onnxruntime"], result["kiln"]:
        assert side["seconds"] >= side["fastest_seconds"] > 0
        assert min(side[key] for key in ("runs", "create_seconds", "first_run_seconds")) > 0
        assert 1e5 < side["peak_bytes"] < 1e8
    assert result["speedup"] == result["onnxruntime"]["seconds"] / result["kiln"]["seconds"]
    assert (result["claimed_nodes"], result["regions"]) == (3, 1)
    assert [(node["node"], node["op"]) for node in result["left"]] == [("atan", "Atan")]
    assert result["left"][0]["reason"]
    steps = {(step["by"], step["node"]) for step in result["steps"] if step["seconds"] > 0}
    assert steps >= {("kiln", "first"), ("kiln", "second"), ("onnxruntime", "atan")}


def test_compare_as_text(newest, model):
    text = run(newest, "-m", "kiln", "compare", model, "--shape=1,32,20,24", "--seconds=0")
    for pattern in (
        r"x: 1x32x20x24 float32, made up",
        r"Median run +[\d.]+ ms +[\d.]+ ms",
        r"Peak memory +[\d.]+ MB +[\d.]+ MB",
        r"Largest difference: \d\.\de-0\d",
        r"left 1 to ONNX Runtime:\n  .+: Atan \(1\)",
        r"Where the time goes",
    ):
        assert re.search(pattern, text), text


def test_open_sizes_follow_their_symbols_and_a_random_model_is_noticed(newest):
    signature = "(float[b, n] x, int64[b, n] mask, float[k, 3] other) => (float[b, n] y)"
    result = compare(newest, save(signature, "y = RandomUniformLike(x)"), "--shape=x=2x5")
    assert [each["shape"] for each in result["inputs"]] == [[2, 5], [2, 5], [1, 3]]
    assert not result["repeatable"]
    assert result["claimed_nodes"] == 0


def test_differences_see_what_a_maximum_would_miss(newest):
    code = """if True:
        from numpy import array as a, inf, nan
        from kiln._cli.measure import difference as d
        print(d([a([1., 4]), a([100.])], [a([2., 4]), a([101.])]), d(a([nan, inf]), a([nan, inf])),
              d(a([1.]), a([nan])), d(a([1.]), a([[1.]])), d(a([]), a([])), d({1: 2.}, {1: 3.}))"""
    assert run(newest, "-c", code).split() == ["0.25", "0.0", "inf", "inf", "0.0", "0.5"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("compare absent.onnx", 1, "cannot read absent.onnx: there is no such file"),
        ("compare .", 1, "it is not a file"),
        ("compare notes.txt", 1, "cannot load notes.txt"),
        ("compare MODEL", 1, "--shape x=1x32x?x?"),
        ("compare MODEL --shape=x=1x3x8x8", 1, "the model wants ?x32x?x?"),
        ("compare MODEL --shape=z=1x32x8x8", 1, "the model's inputs are: x (?x32x?x?)"),
        ("compare MODEL --shape=8x8", 1, "fits no input"),
        ("compare MODEL --shape=x=1x32x-8x8", 2, "is not like 1x3x224x224"),
        ("compare MODEL --shape=9999999x32x9999999x9999999", 1, "'x' is too large"),
        (f"compare MODEL {SHAPE} {SHAPE}", 1, "given twice"),
        ("compare MODEL --inputs=absent.npz", 1, "absent.npz: No such file"),
        ("compare MODEL --inputs=notes.txt", 1, "not an .npz file"),
        ("compare MODEL --inputs=doubles.npz", 1, "is float64, but the model wants float32"),
        ("compare MODEL --threads=0", 2, "from 1 to 1024"),
        ("compare MODEL --seconds=nan", 2, "not a number of seconds"),
        (f"compare MODEL {SHAPE} --option=claim=most", 1, "most"),
        ("tune MODEL", 1, "--shape x=1x32x?x?"),
    ],
)
def test_bad_input_gets_one_plain_message(newest, model, arguments, status, cause):
    Path("notes.txt").write_text("neither a model nor arrays")
    np.savez("doubles.npz", x=np.zeros((1, 32, 8, 8)))
    words = [model if word == "MODEL" else word for word in arguments.split()]
    message = run(newest, "-m", "kiln", *words, status=status)
    assert cause in message
    assert "Traceback" not in message
    assert not list(Path().glob("*.profile"))


def test_tune_writes_a_profile_that_the_plugin_takes(newest, model):
    command = [newest, "-m", "kiln", "tune", model, SHAPE, "--no-table"]
    tuned = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"layer +\[#{30}\] 1/1", tuned.stderr)
    assert "KILN_PROFILE=small model.profile" in tuned.stdout
    assert Path("small model.profile").read_text().startswith("kiln-profile 1")
    arguments = ["-m", "kiln", "compare", model, SHAPE, "--seconds=0"]
    assert "Profile: " in run(newest, *arguments, KILN_PROFILE="small model.profile")


def test_tune_does_not_replace_a_file_that_is_no_profile(newest, model):
    Path("notes.txt").write_text("mine")
    message = run(newest, "-m", "kiln", "tune", model, SHAPE, "--output=notes.txt", status=1)
    assert "notes.txt" in message
    assert Path("notes.txt").read_text() == "mine"
