"""Compares two builds of kiln_bench, and fails if the second is slower beyond doubt.

A pass starts both programs afresh, so that each has new addresses and pages, and alternates between
them within milliseconds. A few passes screen every benchmark. Those that seem to have changed are
judged on further passes alone, because the luck that made them suspects would bias the verdict.
"""

import argparse
import math
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from kilnbench import command

SCREENING_PASSES = 3
JUDGING_PASSES = 21
JUDGING_TAIL = 4  # the median lies between the 5th lowest and 5th highest of 21 with 99.3% odds
MAX_QUIET_ROWS = 40

Pair = tuple[float, float]  # seconds before and after
Pass = Callable[[list[str]], list[Pair]]


@dataclass(frozen=True)
class Change:
    name: str
    pairs: list[Pair]

    @property
    def ratios(self) -> list[float]:
        return sorted(after / before for before, after in self.pairs)

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def is_judged(self) -> bool:
        return len(self.pairs) == JUDGING_PASSES

    @property
    def interval(self) -> Pair:
        tail = JUDGING_TAIL if self.is_judged else 0
        return self.ratios[tail], self.ratios[-1 - tail]

    def verdict(self, threshold: float) -> str:
        """A real change exceeds the threshold, and its interval clears a quarter of that."""
        low, high = self.interval
        if self.ratio > threshold and low > threshold**0.25:
            return "**slower**"
        return "faster" if 1 / self.ratio > threshold and 1 / high > threshold**0.25 else ""


def _ask(server: subprocess.Popen[str], name: str) -> float:
    assert server.stdin and server.stdout
    print(name, file=server.stdin, flush=True)
    answer = server.stdout.readline()
    if not answer:
        raise command.BenchError(f"{server.args!r} stopped while it ran {name}")
    return float(answer)


def _serve(program: Path, isa: str) -> subprocess.Popen[str]:
    words = [str(program), "--serve", f"--isa={isa}"]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def one_pass(before: Path, after: Path, isa: str, names: list[str]) -> list[Pair]:
    pairs = []
    with _serve(before, isa) as old, _serve(after, isa) as new:
        for name in names:
            times: dict[subprocess.Popen[str], list[float]] = {old: [], new: []}
            for _ in range(2):
                for server in (old, new, new, old):
                    times[server].append(_ask(server, name))
                if times[old][0] > 0.005:  # long calls average their own noise
                    break
            pairs.append((min(times[old]), min(times[new])))
    return pairs


def _repeat(run_pass: Pass, names: list[str], passes: int) -> list[Change]:
    print(f"bench: {passes} passes over {len(names)} benchmarks", file=sys.stderr)
    columns = [run_pass(names) for _ in range(passes if names else 0)]
    return [Change(name, [column[i] for column in columns]) for i, name in enumerate(names)]


def measure(run_pass: Pass, names: list[str], threshold: float) -> list[Change]:
    def strays(ratio: float) -> bool:
        return abs(math.log(ratio)) > math.log(threshold) * 0.7

    changes = {change.name: change for change in _repeat(run_pass, names, SCREENING_PASSES)}
    unclear = [name for name in names if any(map(strays, changes[name].ratios))]
    for change in _repeat(run_pass, unclear, 2 * SCREENING_PASSES):
        changes[change.name].pairs.extend(change.pairs)
    suspects = [name for name in unclear if strays(changes[name].ratio)]
    changes |= {change.name: change for change in _repeat(run_pass, suspects, JUDGING_PASSES)}
    return sorted(changes.values(), key=lambda change: -change.ratio)


def markdown(changes: list[Change], threshold: float) -> str:
    verdicts = [change.verdict(threshold) for change in changes]
    lines = [
        f"{len(changes)} benchmarks: {verdicts.count('**slower**')} slower and "
        f"{verdicts.count('faster')} faster by over {threshold - 1:.0%}. The geometric mean of "
        f"new time over old is {geometric_mean(change.ratio for change in changes):.3f}.\n",
        "| Benchmark | Old (us) | New (us) | Ratio | Interval | Passes | Verdict |",
        "|---|--:|--:|--:|--:|--:|---|",
    ]
    for place, (change, verdict) in enumerate(zip(changes, verdicts, strict=True)):
        if verdict or min(place, len(changes) - 1 - place) < MAX_QUIET_ROWS // 2:
            old, new = (median(side) * 1e6 for side in zip(*change.pairs, strict=True))
            low, high = change.interval
            lines.append(
                f"| `{change.name}` | {old:.2f} | {new:.2f} | {change.ratio:.3f} "
                f"| {low:.3f} to {high:.3f} | {len(change.pairs)} | {verdict} |"
            )
    if hidden := len(changes) + 3 - len(lines):
        lines.append(f"\n{hidden} more lie between these, with no verdict.")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench compare REF", description=__doc__)
    parser.add_argument("before", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("after", type=Path, help=argparse.SUPPRESS)
    command.add_selection(parser)
    parser.add_argument("--threshold", type=float, default=8, metavar="PERCENT", help="default 8")
    options = parser.parse_args()
    if not 0 < options.threshold < math.inf:
        parser.error("--threshold must be positive")
    threshold = 1 + options.threshold / 100
    old, new = (set(command.list_names(p, options)) for p in (options.before, options.after))
    if not old & new:
        raise command.BenchError("the two builds share no selected benchmark")
    command.pin_to_one_core()

    def run_pass(names: list[str]) -> list[Pair]:
        return one_pass(options.before, options.after, options.isa, names)

    changes = measure(run_pass, sorted(old & new), threshold)
    print(markdown(changes, threshold))
    if old != new:
        print(f"\nNot compared: {len(old - new)} removed and {len(new - old)} added.")
    return int(any(change.verdict(threshold) == "**slower**" for change in changes))


if __name__ == "__main__":
    command.run_main(main)
