"""What a case asks to have timed, and the checking and timing of it."""

import functools
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime
from calls import succeed
from graphs import Node, open_session

from peers.native import aligned, blank
from peers.race import Entrant, Tensor, check, python_timer, race

from . import roofs

Call = Callable[[], int]  # as calls.bind() makes them
Seconds = dict[str, float]
PEER = "ONNX Runtime"


@dataclass(frozen=True)
class Contest:
    """One piece of work. Each optional field adds a competitor, and its target."""

    kiln: Call
    output: Tensor  # which `kiln` writes, in the order of axes of the peer's output: a view will do
    peers: Sequence[Node] = ()  # ways to ask ONNX Runtime for the same; the fastest counts
    expected: Tensor | None = None  # without it, Kiln and the peers are checked against each other
    tolerance: float = 1e-4  # as a fraction of the largest expected value
    mean_speed_up: float = 1.2  # the target for all of its operator's shapes together
    flops: float = 0
    peak_share: float = 0  # the part of the FMA peak that this shape should reach
    bytes_moved: int = 0  # read plus written, for work that memory should bound
    dense: Call | None = None  # `kiln` has channel strides, and this is the same without
    unfused: tuple[Call, Call] | None = None  # `kiln` without its activation; then that alone
    one_by_one: Call | None = None  # `kiln` is a chain, and this runs its layers in turn
    planned: Call | None = None  # `kiln` was created for another size, and this for its own
    long_rows: Call | None = None  # `kiln` has short rows, and this as many values in long ones
    float32: tuple[Call, float] | None = None  # `kiln` without 16 bits, and the speed-up to reach


@dataclass(frozen=True)
class Case:
    operator: str
    name: str
    prepare: Callable[[], Contest]


def floats(*shape: int, low: float = -1, high: float = 1) -> Tensor:
    """Seeded values that start on a cache line."""
    random = np.random.default_rng(zlib.crc32(repr(shape).encode()))
    return aligned(random.random(shape, np.float32) * (high - low) + low)


def _peer(graph: Node, level: str) -> Entrant:
    """Its inputs and its output are bound, so that a run copies and allocates neither."""
    session, feed = open_session(graph, level)
    first = np.asarray(session.run(None, feed)[0])
    output = blank(first.shape) if first.dtype == np.float32 else aligned(first * 0, first.dtype)
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy
    values = {name: wrap(aligned(tensor, tensor.dtype)) for name, tensor in feed.items()}
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, wrap(output))

    def run(_inputs: object = values) -> None:  # which must outlive the binding
        session.run_with_iobinding(binding)

    return Entrant(PEER, python_timer(run), lambda: output, level)


def _timed(name: str, call: Callable[[], object]) -> Entrant:
    return Entrant(name, python_timer(call), lambda: np.zeros(0))


def _timed_after(name: str, first: Call, second: Call) -> Entrant:
    """The time of `second`, on what `first` has just left in the caches."""

    def time_slice(_calls: int, _seconds: float) -> float:
        first()
        start = time.perf_counter()
        second()
        return time.perf_counter() - start

    return Entrant(name, time_slice, lambda: np.zeros(0))


@functools.cache
def _idle_calls() -> list[Entrant]:
    """Calls that do next to nothing. What they take is the cost of a call from Python, and for ONNX
    Runtime that of entering a session, which a model pays once and not for each node."""
    session = _peer(Node("Identity", floats(1)), "DISABLE_ALL")
    return [
        Entrant("idle session", session.time_slice, session.output),
        _timed("idle call", roofs.copy(0)),
    ]


def _checked_entrants(contest: Contest) -> list[Entrant]:
    succeed(contest.kiln())
    kiln = _timed("Kiln", contest.kiln)
    output = contest.output.copy()  # work done in place changes with each call
    # The two levels differ in whether convolution and pooling change to a layout of their own.
    levels = ("ENABLE_ALL", "ENABLE_EXTENDED")
    peers = [_peer(graph, level) for graph in contest.peers for level in levels]
    expected = contest.expected
    if expected is None:
        peers[0].time_slice(1, 0)
        expected = peers[0].output().copy()
    check(Entrant("Kiln", kiln.time_slice, lambda: output), expected, contest.tolerance)
    return [kiln, *(check(peer, expected, contest.tolerance) for peer in peers)]


def measure(contest: Contest, seconds: float) -> Seconds:
    """The fastest call of each competitor, less the cost of calling it."""
    entrants = _checked_entrants(contest)
    if contest.flops:
        entrants.append(_timed("peak", roofs.arithmetic()))
    if contest.bytes_moved:
        entrants.append(_timed("memcpy", roofs.copy(contest.bytes_moved // 2)))
    rivals = {"dense": contest.dense, "one by one": contest.one_by_one, "planned": contest.planned}
    rivals["long rows"] = contest.long_rows
    rivals["float32"] = contest.float32[0] if contest.float32 else None
    for name, call in rivals.items():
        if call:
            succeed(call())
            entrants.append(_timed(name, call))
    if contest.unfused:
        plain, activate = contest.unfused
        succeed(plain() or activate())
        entrants += [_timed("plain", plain), _timed_after("apart", plain, activate)]
    timings = race([*entrants, *_idle_calls()], seconds, slice_seconds=0.0005)
    times = {name: timing.seconds for name, timing in timings.items()}
    idle_session, idle_call = times.pop("idle session"), times.pop("idle call")
    overheads = {PEER: idle_session}
    resolution = idle_call / 4
    return {name: max(t - overheads.get(name, idle_call), resolution) for name, t in times.items()}
