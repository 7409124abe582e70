"""One model's run in Kiln, stock ONNX Runtime and OpenVINO, in turns."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from kiln._cli.measure import difference, race
from kiln._cli.sessions import Feed, Session, Setup


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the fastest run
    difference: float  # from stock's outputs; for a quantised model, from its original's


def _mean_difference(expected: list[object], actual: list[object]) -> float:
    """Over the mean magnitude. The largest would be decided by one unlucky rounding."""
    wanted, got = (
        np.concatenate([np.ravel(np.asarray(x)) for x in each]) for each in (expected, actual)
    )
    return float(abs(wanted - got).mean() / abs(wanted).mean())


def _openvino(setup: Setup, feed: Feed) -> Callable[[], list[object]]:
    """With its best settings: fixed shapes, and no copy of an input or an output."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports its use
    import openvino

    core = openvino.Core()
    model = core.read_model(setup.model)
    model.reshape({name: list(value.shape) for name, value in feed.items()})
    precision = setup.options.get("precision", "f32").replace("bf16x3", "f32")
    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": setup.threads}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "ENABLE_HYPER_THREADING": True}
    settings |= {"ENABLE_CPU_PINNING": False}  # it would pin the thread that the others run on
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True, share_outputs=True).values())


def time_all(
    setup: Setup, feed: Feed, seconds: float, with_openvino: bool, original: Path | None
) -> dict[str, Timing]:
    """`setup` is Kiln's. `original` is the float model that a quantised one was made from."""
    calls: dict[str, Callable[[], list[object]]] = {
        "stock": partial(Session(replace(setup, with_kiln=False)).run, feed),
        "Kiln": partial(Session(setup).run, feed),
    }
    if with_openvino:
        calls["OpenVINO"] = _openvino(setup, feed)
    times = race(list(calls.values()), seconds)
    expected = Session(Setup(original)).run(feed) if original else calls["stock"]()
    distance = _mean_difference if original else difference
    return {
        name: Timing(min(own), distance(expected, call()))
        for (name, call), own in zip(calls.items(), times, strict=True)
    }


def rounding_noise(setup: Setup, feed: Feed) -> float:
    """How far stock is from itself without its optimisations, which change only the rounding."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = onnxruntime.InferenceSession(setup.model, settings, ["CPUExecutionProvider"])
    return difference(Session(Setup(setup.model)).run(feed), plain.run(None, feed))
