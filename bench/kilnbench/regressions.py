"""Finds what is worse than in a stored run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from kilnbench.evidence import HOWS, Evidence
from kilnbench.results import Run

# Two runs of one build, on a machine that others share, differ by less than these.
FAMILY_NOISE = 1.25
BENCHMARK_NOISE = 1.5
ESTIMATE_NOISE = 0.02  # estimates repeat exactly, but any edit moves a few instructions


@dataclass(frozen=True)
class Regression:
    isa: str
    family: str
    text: str


@dataclass(frozen=True)
class Comparison:
    stored: Run
    regressions: list[Regression]
    not_compared: list[str]  # what could not be, and why


def _pace(run: Run, stored: Run) -> float:
    """How fast the machine itself was, against the stored run, by its peaks."""
    shared = run.peak_gflops.keys() & stored.peak_gflops.keys()
    return geometric_mean([run.peak_gflops[i] / stored.peak_gflops[i] for i in shared] or [1])


def _why_times_differ(run: Run, stored: Run) -> str:
    if run.cpu != stored.cpu:
        return f"the stored run was on another CPU, {stored.cpu}"
    # Virtual machines give many CPUs one name.
    if run.peak_gflops.keys() != stored.peak_gflops.keys():
        return "the stored run's CPU has the same name, but other ISAs"
    if not 0.8 < _pace(run, stored) < 1.25:
        return "the stored run's CPU has the same name, but other peaks"
    if not {row.name for row in run.benchmarks} & {row.name for row in stored.benchmarks}:
        return "the two runs share no benchmark"
    return ""


def _slower(run: Run, stored: Run) -> Iterator[Regression]:
    before = {row.name: row for row in stored.benchmarks}
    pace = min(1.0, _pace(run, stored))
    ratios: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for row in run.benchmarks:
        if old := before.get(row.name):
            # The fastest repetition now, against the slowest then.
            ratios[row.isa, row.family][row.name] = pace * row.seconds / (old.seconds * old.spread)
    for (isa, family), own in ratios.items():
        if len(own) > 2 and (mean := geometric_mean(own.values())) > FAMILY_NOISE:
            yield Regression(
                isa, family, f"its {len(own)} benchmarks take at least {mean:.2f} times as long"
            )
            continue
        for name, ratio in own.items():
            if ratio > BENCHMARK_NOISE:
                yield Regression(isa, family, f"{name} takes at least {ratio:.2f} times as long")


def _lower_estimates(now: Evidence, stored: Evidence) -> Iterator[Regression]:
    current = {(each.name, each.compiler): each for each in now.estimates.estimates}
    lost = set()
    for old in stored.estimates.estimates:
        new = current.get((old.name, old.compiler))
        if new and new.core == old.core and new.share < old.share - ESTIMATE_NOISE:
            text = f"the estimate of {new.name} fell from {old.share:.0%} to {new.share:.0%}"
            yield Regression(new.isa, new.family, text)
        elif new and new.verdict and new.spills > old.spills:
            text = f"{new.name} has {new.spills} spills, up from {old.spills}"
            yield Regression(new.isa, new.family, text)
        elif old.verdict and all(each.isa != old.isa for each in current.values()):
            lost.add(old.isa)
    yield from (Regression(isa, "", "it is no longer estimated") for isa in sorted(lost))


def _passed(evidence: Evidence) -> dict[tuple[str, str], dict[str, str]]:
    """By platform and ISA, how each kernel was best checked."""
    passed: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    entries = evidence.checks.entries if evidence.checks else []
    for entry in sorted(entries, key=lambda entry: -HOWS.index(entry.how)):
        if entry.passed:
            passed[entry.platform, entry.isa] |= dict.fromkeys(entry.passed, entry.how)
    return passed


def _less_checked(now: Evidence, stored: Evidence) -> Iterator[Regression]:
    assert stored.checks
    current = _passed(now)
    for (platform, isa), before in _passed(stored).items():
        if not (passed := current.get((platform, isa))):
            yield Regression(isa, "", f"none of its variants passes a check on {platform} any more")
            continue
        old, new = (min(each.values(), key=HOWS.index) for each in (before, passed))
        if HOWS.index(new) > HOWS.index(old):
            yield Regression(isa, "", f"its check on {platform} went from {old} to {new}")
        for family, names in stored.checks.variants.get(isa, {}).items():
            if lost := [name for name in names if name in before and name not in passed]:
                text = f"no longer checked, or failing, on {platform}: {', '.join(lost)}"
                yield Regression(isa, family, text)


def compare(now: Evidence, stored: Evidence) -> Comparison:
    regressions: list[Regression] = []
    not_compared = []
    if stored.checks:
        regressions += _less_checked(now, stored)
    else:
        not_compared.append("Checks: the stored run has none")
    if stored.estimates.estimates:
        regressions += _lower_estimates(now, stored)
    else:
        not_compared.append("Estimates: the stored run has none")
    if reason := _why_times_differ(now.run, stored.run):
        not_compared.append(f"Times: {reason}")
    else:
        regressions += _slower(now.run, stored.run)
    return Comparison(stored.run, regressions, not_compared)
