"""ONNX's own cases for each operator that the plug-in takes."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from sessions import ROOT, Kiln, assert_same, stock

TABLE = (ROOT / "plugins/onnxruntime/operators/table.c").read_text()
OPERATORS = set(re.findall(r'\{"(\w+)", read_(?!.*(?i:microsoft))', TABLE))
OPERATORS.remove("SimplifiedLayerNormalization")  # ONNX Runtime's own, though in ONNX's domain
# The cases on float32 that docs/onnxruntime.md says are left. Every other one must be claimed.
LEFT = re.compile(
    "with_argmax|training|cubic|antialias|tf_crop|not_larger|not_smaller|gather|cast|pow_types"
    "|convtranspose_(output_shape|autopad|kernel_shape)|layer_normalization"
    "|dilations_same|dilations_count_include_pad|(?<!attention)(?<!embedding)_3d|qk_matmul"
)

QUANTISED = re.compile(
    "(?<!dynamic)quantizelinear(_axis)?$|qlinearconv|integer|qlinearmatmul_2D.*float32"
)


def is_wanted(case):
    nodes = case.model.graph.node
    return len(nodes) == 1 and nodes[0].op_type in OPERATORS and not nodes[0].domain


with warnings.catch_warnings(action="ignore"):
    CASES = {case.name: case for case in load_model_tests(kind="node") if is_wanted(case)}


def arrays(values):
    return [
        numpy_helper.to_array(each) if isinstance(each, TensorProto) else np.asarray(each)
        for each in values
    ]


def is_float32(model):
    ends = [model.graph.input[0], *model.graph.output]
    return all(end.type.tensor_type.elem_type == TensorProto.FLOAT for end in ends)


def loadable(case):
    """The case in the newest opset that ONNX Runtime has for it, or None."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.ir_version = min(model.ir_version, 10)
    for opset in dict.fromkeys([model.opset_import[0].version, 23]):
        model.opset_import[0].version = min(opset, case.model.opset_import[0].version)
        try:
            stock(model)
        except Exception:  # it lacks the opset or the type
            continue
        return model
    return None


def with_constants(model, feed):
    first = model.graph.input[0].name
    model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in feed.items() if name != first
    )
    del model.graph.input[1:]
    return {first: feed[first]}


def prepared(name):
    case = CASES[name]
    model = loadable(case)
    if model is None or not all(each.type.HasField("tensor_type") for each in model.graph.input):
        return None
    inputs, answers = map(arrays, case.data_sets[0])
    return model, dict(zip((each.name for each in model.graph.input), inputs, strict=True)), answers


@pytest.mark.parametrize("weights", ["inputs", "constants"])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if is_float32(case.model)])
def test_float_case(name, weights):
    if (case := prepared(name)) is None:
        pytest.skip("this ONNX Runtime cannot load the case")
    model, feed, answers = case
    if weights == "constants":
        feed = with_constants(model, feed)
    kiln = Kiln(model, optimise=False)
    if kiln.events("claimed"):
        assert_same(
            kiln.run(feed), answers, bound=1e-3 if "ceil_last" in name else 1e-4
        )  # 4 digits
    else:
        assert LEFT.search(name), kiln.left()
        assert_same(kiln.run(feed), stock(model).run(None, feed), bound=0)


@pytest.mark.parametrize("name", [name for name in CASES if "layer_normalization" in name])
def test_layer_normalisation_without_its_statistics(name):
    model, feed, answers = prepared(name)
    del model.graph.output[1:], model.graph.node[0].output[1:]
    kiln = Kiln(model)
    assert not kiln.left()
    assert_same(kiln.run(feed), answers[:1])


@pytest.mark.parametrize("name", [name for name in CASES if QUANTISED.search(name)])
def test_quantised_case(name):
    model, feed, answers = prepared(name)
    feed = with_constants(model, feed)
    kiln = Kiln(model, optimise=False)
    assert not kiln.left()
    assert_same(kiln.run(feed), answers, bound=0)


def test_other_types_still_load():
    names = [name for name, case in CASES.items() if not is_float32(case.model)]
    cases = [case for case in map(prepared, names) if case is not None]
    assert len(cases) > 100
    for model, feed, answers in cases:
        kiln = Kiln(model)
        if kiln.events("claimed"):
            assert_same(kiln.run(feed), answers)


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES.values()} == OPERATORS
