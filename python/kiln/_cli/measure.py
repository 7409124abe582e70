"""Times, memory and differences. The benchmarks of whole models use these too."""

import math
import multiprocessing
import re
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import onnxruntime as provider
from .sessions import CommandError, Feed, Session, Setup

Result = TypeVar("Result")

TURN_SECONDS = 0.05
LEAST_TURNS = 2


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(calls: Sequence[Callable[[], object]], seconds: float) -> list[list[float]]:
    """Each call's times. They take turns, so that all of them meet the same machine."""
    times: list[list[float]] = [[] for _ in calls]
    end, turns = time.perf_counter() + seconds, 0
    while turns < LEAST_TURNS or time.perf_counter() < end:
        for call, own in zip(calls, times, strict=True):
            call()  # takes the caches back
            turn_end = time.perf_counter() + TURN_SECONDS
            own.append(seconds_of(call))
            while time.perf_counter() < turn_end:
                own.append(seconds_of(call))
        turns += 1
    return times


def difference(expected: Any, actual: Any) -> float:
    """The largest in any tensor, over that tensor's largest value; infinite if they are unlike."""
    if isinstance(expected, dict):
        if expected.keys() != actual.keys():
            return math.inf
        return difference(np.array([*expected.values()]), np.array([actual[k] for k in expected]))
    if isinstance(expected, list):
        if len(expected) != len(actual):
            return math.inf
        return max(map(difference, expected, actual), default=0.0)
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape or expected.dtype.kind not in "biuf":
        return 0.0 if np.array_equal(expected, actual) else math.inf
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return math.inf
    expected, actual = expected[finite].astype(float), actual[finite].astype(float)
    return float(abs(expected - actual).max(initial=0) / (abs(expected).max(initial=0) or 1))


def resident_bytes(field: str = "VmRSS") -> int:
    """Now, or with VmHWM at the most."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


@dataclass(frozen=True)
class Costs:
    create_seconds: float
    first_run_seconds: float
    peak_bytes: int  # beyond Python, its modules and the inputs


def costs(setup: Setup, feed: Feed) -> Costs:
    """Call this in a fresh process."""
    provider._runtime()
    before, start = resident_bytes(), time.perf_counter()
    session = Session(setup)
    create_seconds = time.perf_counter() - start
    runs = [seconds_of(lambda: session.run(feed)) for _ in range(3)]  # the second plans its memory
    return Costs(create_seconds, runs[0], resident_bytes("VmHWM") - before)


def in_fresh_process(function: Callable[..., Result], *arguments: object) -> Result:
    quiet_interrupt = signal.SIGINT, signal.SIG_DFL
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, signal.signal, quiet_interrupt) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            raise CommandError("the process that ran the model crashed or was killed") from None
