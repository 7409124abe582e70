"""What Kiln costs before any arithmetic."""

from collections.abc import Iterator

import numpy as np

from .native import Job
from .networks import weights_path
from .race import SLICE_SECONDS, Case, Timing, Timings

SELECTOR_CALLS = 1000


def _first_table() -> Timings:
    return {"Kiln": Timing(Job("kiln_first_table").time_slice(1, 0))}


def _selector() -> Timings:
    seconds = Job("kiln_selector", SELECTOR_CALLS).time_slice(1, SLICE_SECONDS)
    return {"Kiln": Timing(seconds / SELECTOR_CALLS)}


def _creation() -> Timings:
    seconds = np.zeros(1)
    Job("kiln_network_creation", str(weights_path("resnet18")), seconds)
    return {"Kiln": Timing(seconds.item())}


def cases() -> Iterator[Case]:
    """These must come first in their process, before cpuinfo has started or the heap has grown."""
    yield Case("overhead", "first table", _first_table)
    yield Case("overhead", "selector", _selector)
    yield Case("overhead", "creating ResNet-18", _creation)
