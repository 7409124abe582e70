"""All that one run of CI found: its times, its checks of the ISAs, and its estimates."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from kilnbench import results
from kilnbench.results import Run, checked, reading

HOWS = ("hardware", "emulator", "model")  # the most convincing first


@dataclass(frozen=True)
class Entry:
    """The checks of one ISA on one machine."""

    isa: str
    platform: str
    cpu: str
    how: str
    passed: list[str]
    failed: list[str]
    faults: list[str]
    operator_tests: int


@dataclass(frozen=True)
class Checks:
    commit: str
    variants: dict[str, dict[str, list[str]]]  # all that exist, by ISA and family
    entries: list[Entry]


@dataclass(frozen=True)
class Estimate:
    name: str
    family: str
    isa: str
    compiler: str
    core: str
    general: bool
    peak: str
    share: float
    spills: int
    verdict: str
    reason: str


@dataclass(frozen=True)
class Estimates:
    estimates: list[Estimate] = field(default_factory=list)
    unestimated: dict[str, str] = field(default_factory=dict)  # why, by ISA


@dataclass(frozen=True)
class Evidence:
    run: Run
    checks: Checks | None = None
    estimates: Estimates = field(default_factory=Estimates)

    def to_json(self) -> str:
        """A result of scripts/bench with two more fields, so that whatever reads one reads this."""
        values = {"format_version": results.FORMAT_VERSION} | asdict(self.run)
        values |= {"checks": self.checks and asdict(self.checks)}
        return json.dumps(values | {"estimates": asdict(self.estimates)})


def _checks(values: dict[str, Any]) -> Checks:
    entries = [Entry(**checked(entry, Entry)) for entry in values["entries"]]
    for entry in entries:
        if entry.how not in HOWS:
            raise ValueError(f"how is {entry.how!r}")
    variants = {
        isa: {family: list(names) for family, names in families.items()}
        for isa, families in values["variants"].items()
    }
    return Checks(**checked(values | {"entries": entries, "variants": variants}, Checks))


def _estimates(values: dict[str, Any]) -> Estimates:
    rows = [Estimate(**checked(row, Estimate)) for row in values["estimates"]]
    return Estimates(**checked(values | {"estimates": rows}, Estimates))


def load(path: Path) -> Evidence:
    """A result of scripts/bench, or a run that a report stored."""
    run = results.load(path)
    with reading(path, "scripts/bench") as values:
        checks = _checks(values["checks"]) if values.get("checks") else None
        return Evidence(run, checks, _estimates(values.get("estimates", {"estimates": []})))


def with_checks(evidence: Evidence, folder: Path) -> Evidence:
    """Adds what scripts/test isas left in a folder. What it did not leave counts as not run."""
    if (path := folder / "checks.json").exists():
        with reading(path, "scripts/test isas") as values:
            evidence = replace(evidence, checks=_checks(values))
    if (path := folder / "estimates.json").exists():
        with reading(path, "scripts/test isas") as values:
            evidence = replace(evidence, estimates=_estimates(values))
    return evidence
