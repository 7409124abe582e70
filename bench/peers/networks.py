"""The races over whole networks: examples/classify against ONNX Runtime, on the same weights."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from .native import Job, aligned, blank
from .race import (
    CORES,
    BenchError,
    Case,
    Entrant,
    Tensor,
    Timings,
    check,
    on_second_core,
    python_timer,
    race,
)

ROOT = Path(__file__).parents[2]
MODELS = {"resnet18": "ResNet-18", "mobilenetv2": "MobileNetV2"}
SIDE, CLASSES = 224, 1000


def weights_path(model: str) -> Path:
    """Exports in another process, which leaves this one's heap untouched."""
    path = ROOT / f"build/networks/{model}.weights"
    export = [sys.executable, "-m", "export", model, str(path.parent)]
    if not path.exists() and subprocess.call(export, cwd=ROOT / "examples/classify"):
        raise BenchError("no weights; --filter can leave this case out")
    return path


def _wait_until_no_thread_spins() -> None:
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return
    raise BenchError("ONNX Runtime's threads keep spinning")


def _onnx_runtime(model: Path, threads: int, picture: Tensor) -> Entrant:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    logits = blank((1, CLASSES))
    binding = session.io_binding()
    binding.bind_cpu_input("picture", picture)
    binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
    run = python_timer(lambda: session.run_with_iobinding(binding))

    def time_slice(calls: int, seconds: float, _keep_alive: Tensor = picture) -> float:
        fastest = run(calls, seconds)
        _wait_until_no_thread_spins()
        return fastest

    return Entrant("ONNX Runtime", time_slice, lambda: logits)


def _against_onnx_runtime(model: str, threads: int) -> Timings:
    weights = weights_path(model)
    picture = np.random.default_rng(0).standard_normal((1, SIDE, SIDE, 3))
    logits = blank((1, CLASSES))
    with on_second_core():
        kiln = Job("kiln_network", str(weights), threads, aligned(picture), logits)
        planar = aligned(picture.transpose(0, 3, 1, 2))
        peer = _onnx_runtime(weights.with_suffix(".onnx"), threads, planar)
    peer.time_slice(1, 0)
    entrants = [check(kiln.enter("Kiln", logits), peer.output()), peer]
    return race(entrants, seconds=1.2, slice_seconds=0.12)


def cases() -> Iterator[Case]:
    for model, title in MODELS.items():
        for threads, words in enumerate(("one thread", "two threads")[: len(CORES)], 1):
            measure = partial(_against_onnx_runtime, model, threads)
            yield Case("networks", f"{title} on {words}", measure)
