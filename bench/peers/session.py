"""Measures the chosen cases in several fresh processes, and keeps each competitor's minimum."""

import importlib.metadata
import multiprocessing
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from kilnbench.command import AVX2_CEILING

from . import convolutions, memory_bound, networks, overhead, quantised
from .layers import Layer
from .native import Job, library
from .race import CORES, BenchError, Case, pin_to_first_core
from .report import Results


def _cases(layers: list[Layer], pattern: re.Pattern[str]) -> list[Case]:
    every = [
        *overhead.cases(),
        *convolutions.cases(layers),
        *quantised.cases(layers),
        *memory_bound.cases(),
        *networks.cases(),
    ]
    chosen = [case for case in every if pattern.search(f"{case.section}/{case.name}")]
    if not chosen:
        sections = ", ".join(dict.fromkeys(case.section for case in every))
        raise BenchError(f"no case matches '{pattern.pattern}'; the sections are {sections}")
    return chosen


def _measure_once(layers: list[Layer], pattern: re.Pattern[str], capped: bool) -> Results:
    pin_to_first_core()
    results: Results = {}
    for case in _cases(layers, pattern):
        if capped and case.section != "overhead":  # this starts cpuinfo
            library().xnnpack_hide_avx512()
        try:
            results.setdefault(case.section, {})[case.name] = case.measure()
        except BenchError as error:
            raise BenchError(f"{case.section}/{case.name}: {error}") from None
    return results


def measure(layers: list[Layer], pattern: re.Pattern[str], processes: int, capped: bool) -> Results:
    if capped:
        os.environ.update(AVX2_CEILING)
    best: Results = {}
    for number in range(1, processes + 1):
        print(f"Process {number} of {processes}", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results = process.submit(_measure_once, layers, pattern, capped).result()
        for section, cases in results.items():
            for case, timings in cases.items():
                kept = best.setdefault(section, {}).setdefault(case, timings)
                kept.update({name: min(kept[name], timing) for name, timing in timings.items()})
    return best


def about(processes: int, capped: bool) -> dict[str, str]:
    uncapped = " (has no ISA ceiling)" if capped else ""
    xnnpack = ["dpkg-query", "--show", "--showformat=${Version}", "libxnnpack-dev"]
    facts = {
        "Kiln": Job("kiln_about").note,
        "oneDNN": Job("onednn_about").note,
        "ncnn": importlib.metadata.version("ncnn") + uncapped,
        "XNNPACK": "Debian's " + subprocess.check_output(xnnpack, text=True),
        "current XNNPACK": f"LiteRT {importlib.metadata.version('ai-edge-litert')}{uncapped}",
        "OpenVINO": importlib.metadata.version("openvino"),
        "OpenCV": Job("opencv_about").note,
        "ONNX Runtime": importlib.metadata.version("onnxruntime") + uncapped,
        "Method": f"pinned, interleaved, the fastest call in {processes} process(es)",
    }
    if len(CORES) < 2:
        facts["Not measured"] = "two threads, since this process may use only one core"
    return facts
