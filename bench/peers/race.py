"""Checks the competitors for one piece of work, then times them in turn."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]

CORES = sorted(os.sched_getaffinity(0))
SLICE_SECONDS = 0.002
RACE_SECONDS = 0.1
MIN_ROUNDS = 3
# A call this long warms its own caches, so a slice needs no second one.
LONG_CALL_SECONDS = 0.02
# A setting this far behind the same competitor's best is not timed again.
HOPELESS_RATIO = 1.5


class BenchError(Exception):
    """A competitor refused its work or got it wrong."""


@dataclass
class Entrant:
    """A competitor in one of its settings."""

    competitor: str
    # (calls, seconds) -> the fastest call of a slice that has at least that many of both.
    time_slice: Callable[[int, float], float]
    output: Callable[[], Tensor]
    setting: str = ""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    setting: str = ""


Timings = dict[str, Timing]


@dataclass(frozen=True)
class Case:
    section: str
    name: str
    measure: Callable[[], Timings]


def pin_to_first_core() -> None:
    os.sched_setaffinity(0, CORES[-1:])


@contextmanager
def on_second_core() -> Iterator[None]:
    """Threads that start inside stay on another core than the timing thread."""
    os.sched_setaffinity(0, CORES[-2:][:1])
    try:
        yield
    finally:
        pin_to_first_core()


def python_timer(call: Callable[[], object]) -> Callable[[int, float], float]:
    """The loop of jobs/job.cc, for peers that come as Python modules."""

    def time_slice(calls: int, seconds: float) -> float:
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(times) < calls or time.perf_counter() < deadline:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return min(times)

    return time_slice


def check(entrant: Entrant, expected: Tensor, tolerance: float = 1e-4) -> Entrant:
    """Runs the entrant once. The tolerance is a fraction of the largest expected value."""
    entrant.time_slice(1, 0)
    error = np.abs(entrant.output() - expected).max()
    limit = tolerance * np.abs(expected).max()
    if not error <= limit:
        name = f"{entrant.competitor} {entrant.setting}".strip()
        raise BenchError(f"{name} is wrong by {error:.3g}, where {limit:.3g} is allowed")
    return entrant


def is_capped() -> bool:
    """Then the peers that have no ceiling stay out."""
    return "KILN_MAX_ISA" in os.environ


def race(
    entrants: list[Entrant], seconds: float = RACE_SECONDS, slice_seconds: float = SLICE_SECONDS
) -> Timings:
    """Each competitor's fastest call in any of its settings."""
    fastest = [math.inf] * len(entrants)
    best: Timings = {entrant.competitor: Timing(math.inf) for entrant in entrants}
    deadline = time.perf_counter() + seconds
    rounds = 0
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for index, entrant in enumerate(entrants):
            leader = best[entrant.competitor]
            if rounds > 1 and fastest[index] > HOPELESS_RATIO * leader.seconds:
                continue
            calls = 2 if fastest[index] < LONG_CALL_SECONDS else 1
            fastest[index] = min(fastest[index], entrant.time_slice(calls, slice_seconds))
            best[entrant.competitor] = min(leader, Timing(fastest[index], entrant.setting))
        rounds += 1
    return best
