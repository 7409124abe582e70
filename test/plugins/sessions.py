"""Runs a model through the plug-in and through stock ONNX Runtime."""

import gc
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = os.environ.get("KILN_TEST_PLUGIN", str(ROOT / "build/release/libkiln_onnxruntime.so"))
PROVIDER = "KilnExecutionProvider"
onnxruntime.register_execution_provider_library(PROVIDER, LIBRARY)
DEVICE = next(each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER)
Level = onnxruntime.GraphOptimizationLevel


def settings(threads=1, optimise=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.graph_optimization_level = Level.ORT_ENABLE_ALL if optimise else Level.ORT_DISABLE_ALL
    return options


def source_of(model):
    return model if isinstance(model, Path) else model.SerializeToString()


def stock(model):
    return onnxruntime.InferenceSession(source_of(model), settings(optimise=False))


class Kiln:
    """A session with the plug-in, and what its report says. It claims all, unless told not to."""

    def __init__(self, model, threads=1, optimise=True, provider_options=(), **options):
        self.file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        chosen = settings(threads, optimise)
        options = (
            {"threads": str(threads), "report": self.file.name, "claim": "all"}
            | options
            | dict(provider_options)
        )
        chosen.add_provider_for_devices([DEVICE], options)
        self.session = onnxruntime.InferenceSession(source_of(model), chosen, enable_fallback=False)

    def run(self, feed):
        return self.session.run(None, feed)

    def events(self, kind):
        lines = Path(self.file.name).read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def left(self):
        return {event["op"]: event["reason"] for event in self.events("left")}

    def steps(self):
        """Ends the session, and returns the kinds of step that it ran."""
        self.session = None
        gc.collect(0)
        return [event["kind"] for event in self.events("step")]


def assert_same(got, answers, bound=1e-4):
    assert len(got) == len(answers)
    for result, answer in zip(got, answers, strict=True):
        assert (result.shape, result.dtype) == (answer.shape, answer.dtype)
        largest = np.abs(answer[np.isfinite(answer)]).max(initial=1e-2)
        np.testing.assert_allclose(result, answer, rtol=0, atol=bound * largest)


def checked(model, *feeds, **options):
    """A session that has given stock's answer to each feed."""
    kiln, judge = Kiln(model, **options), stock(model)
    for feed in feeds:
        assert_same(kiln.run(feed), judge.run(None, feed))
    return kiln
