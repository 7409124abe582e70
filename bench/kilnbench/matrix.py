"""Sums up a run for each ISA and family: its variants, their checks, and their speed."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from kilnbench.evidence import HOWS, Entry, Evidence
from kilnbench.results import Result, Run
from kilninspect.kernels import is_bound_by_arithmetic, nearest_type, product_type


@dataclass(frozen=True)
class Speed:
    kernel: str
    share: float
    peak: str  # a type, or "memory"
    core: str = ""  # llvm-mca's model, if it is an estimate


@dataclass(frozen=True)
class Cell:
    variants: int
    passed: int
    state: str  # one of HOWS if every variant passed; otherwise "failed" or "unchecked"
    passed_on: list[Entry]
    speeds: list[Speed]  # of its defaults for general shapes

    @property
    def share(self) -> float:
        return median(speed.share for speed in self.speeds)

    @property
    def is_estimate(self) -> bool:
        return any(speed.core for speed in self.speeds)


Matrix = dict[str, dict[str, Cell]]  # by ISA and family


def kernel_of(result: Result) -> str:
    return result.name.partition("/")[0]


def _measured(run: Run, rows: list[Result]) -> Speed | None:
    kernel, isa = kernel_of(rows[0]), rows[0].isa
    if not is_bound_by_arithmetic(kernel):
        return Speed(kernel, median(row.share_of_bandwidth for row in rows), "memory")
    peaks = run.peak_gops.get(isa) or {"f32": run.peak_gflops.get(isa, 0)}  # as in older files
    peak = nearest_type(product_type(kernel), set(peaks))
    if not peaks.get(peak):
        return None
    return Speed(kernel, median(row.gflops for row in rows) / peaks[peak], peak)


def _speeds(evidence: Evidence) -> dict[tuple[str, str], list[Speed]]:
    """A measurement displaces an estimate."""
    timed = defaultdict(list)
    for row in evidence.run.benchmarks:
        if row.kind == "general" and (row.default or row.chosen):
            timed[row.isa, row.family, kernel_of(row)].append(row)
    measured, estimated = defaultdict(list), defaultdict(list)
    for (isa, family, _), rows in timed.items():
        if speed := _measured(evidence.run, rows):
            measured[isa, family].append(speed)
    for each in evidence.estimates.estimates:
        if each.general and each.compiler == "build" and each.peak:
            estimated[each.isa, each.family].append(
                Speed(each.name, each.share, each.peak, each.core)
            )
    return estimated | measured


def _variants(evidence: Evidence) -> dict[str, dict[str, list[str]]]:
    if evidence.checks:
        return evidence.checks.variants
    timed: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in evidence.run.benchmarks:
        if row.family != "operators":
            timed[row.isa][row.family].append(kernel_of(row))
    return timed


def _cell(names: set[str], entries: list[Entry], speeds: list[Speed]) -> Cell:
    passed = names & {name for entry in entries for name in entry.passed}
    passed_on = [entry for entry in entries if names <= set(entry.passed) and not entry.faults]
    if any(entry.faults or names & set(entry.failed) for entry in entries):
        state = "failed"
    else:
        state = min((entry.how for entry in passed_on), key=HOWS.index, default="unchecked")
    return Cell(len(names), len(passed), state, passed_on, speeds)


def matrix_of(evidence: Evidence) -> Matrix:
    speeds = _speeds(evidence)
    entries = evidence.checks.entries if evidence.checks else []
    matrix: Matrix = {}
    for isa, families in _variants(evidence).items():
        matrix[isa] = {}
        for family, names in families.items():
            # A GEMM's family also converts and packs, and one figure cannot have two roofs.
            own = [
                speed
                for speed in speeds.get((isa, family), [])
                if (speed.peak != "memory") == is_bound_by_arithmetic(family)
            ]
            matrix[isa][family] = _cell(set(names), [e for e in entries if e.isa == isa], own)
    return matrix
