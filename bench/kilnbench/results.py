"""The JSON that a run writes. docs/benchmarks.md describes its fields."""

import json
from dataclasses import asdict, dataclass, fields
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

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION} | asdict(self), indent=1) + "\n"


def _checked(values: dict[str, Any], kind: type) -> dict[str, Any]:
    """The fields of a dataclass; those that a later Kiln added are left out."""
    for field in fields(kind):
        wanted: Any = get_origin(field.type) or field.type
        if not isinstance(values[field.name], (int, float) if wanted is float else wanted):
            raise TypeError(f"{field.name} is {values[field.name]!r}")
    return {field.name: values[field.name] for field in fields(kind)}


def load(path: Path) -> Run:
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] != FORMAT_VERSION:
            raise ValueError(f"format_version is {values['format_version']}, not {FORMAT_VERSION}")
        values["benchmarks"] = [Result(**_checked(row, Result)) for row in values["benchmarks"]]
        if any(result.seconds <= 0 for result in values["benchmarks"]):
            raise ValueError("seconds must be positive")
        for roofs in ("peak_gflops", "copy_gbytes_per_second"):
            if min(values[roofs].values()) <= 0:
                raise ValueError(f"{roofs} must be positive")
        return Run(**_checked(values, Run))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BenchError(f"{path} is not a result of scripts/bench: {problem}") from None
