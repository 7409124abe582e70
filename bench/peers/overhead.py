"""What Kiln costs before any arithmetic."""

from collections.abc import Iterator

from .native import Job
from .race import SLICE_SECONDS, Case, Timing, Timings

SELECTOR_CALLS = 1000


def _first_table() -> Timings:
    return {"Kiln": Timing(Job("kiln_first_table").time_slice(1, 0))}


def _selector() -> Timings:
    seconds = Job("kiln_selector", SELECTOR_CALLS).time_slice(1, SLICE_SECONDS)
    return {"Kiln": Timing(seconds / SELECTOR_CALLS)}


def cases() -> Iterator[Case]:
    """These must come first in their process, before anything has started cpuinfo."""
    yield Case("overhead", "first table", _first_table)
    yield Case("overhead", "selector", _selector)
