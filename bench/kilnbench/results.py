"""The JSON that a run writes. docs/benchmarks.md describes its fields."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin

from kilnbench.command import BenchError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Result:
    name: str
    family: str
    operation: str
    isa: str
    variant: str
    kind: str
    shape: str
    chosen: bool
    seconds: float
    gflops: float
    gbytes_per_second: float
    share_of_fma_peak: float
    share_of_bandwidth: float
    default: bool = False
    spread: float = 1.0  # the slowest repetition's time over the fastest's


@dataclass(frozen=True)
class Run:
    cpu: str
    compiler: str
    commit: str
    date: str
    skipped_isas: list[str]
    peak_gflops: dict[str, float]  # by ISA
    copy_gbytes_per_second: dict[str, float]  # by the bytes that a copy reads and writes
    benchmarks: list[Result]
    peak_gops: dict[str, dict[str, float]] = field(default_factory=dict)  # by ISA and type

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION} | asdict(self), indent=1) + "\n"


def checked(values: dict[str, Any], kind: type) -> dict[str, Any]:
    """The fields of a dataclass. An earlier Kiln wrote fewer, and a later one may write more."""
    known = {}
    for each in fields(kind):
        if each.name in values or each.default is each.default_factory is MISSING:
            wanted: Any = get_origin(each.type) or each.type
            if not isinstance(values[each.name], (int, float) if wanted is float else wanted):
                raise TypeError(f"{each.name} is {values[each.name]!r}")
            known[each.name] = values[each.name]
    return known


@contextmanager
def reading(path: Path, writer: str) -> Iterator[dict[str, Any]]:
    """Yields a file's JSON, and turns any fault in its fields into one message."""
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] != FORMAT_VERSION:
            raise ValueError(f"format_version is {values['format_version']}, not {FORMAT_VERSION}")
        yield values
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BenchError(f"{path} is not a result of {writer}: {problem}") from None


def load(path: Path) -> Run:
    with reading(path, "scripts/bench") as values:
        values["benchmarks"] = [Result(**checked(row, Result)) for row in values["benchmarks"]]
        if any(result.seconds <= 0 for result in values["benchmarks"]):
            raise ValueError("seconds must be positive")
        for roofs in ("peak_gflops", "copy_gbytes_per_second"):
            if min(values[roofs].values()) <= 0:
                raise ValueError(f"{roofs} must be positive")
        if any(min(peaks.values()) <= 0 for peaks in values.get("peak_gops", {}).values()):
            raise ValueError("peak_gops must be positive")
        return Run(**checked(values, Run))
