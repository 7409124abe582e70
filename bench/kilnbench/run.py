"""Runs Google Benchmark, and relates each result to the machine's measured peaks."""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from kilnbench import command
from kilnbench.results import Result, Run

Row = dict[str, Any]


def _measure(program: Path, *arguments: str) -> tuple[Row, list[Row]]:
    """The context, and the fastest repetition of each benchmark."""
    report = json.loads(command.call(program, "--benchmark_format=json", *arguments))
    fastest: dict[str, Row] = {}
    for row in (row for row in report["benchmarks"] if row["run_type"] == "iteration"):
        best = fastest.setdefault(row["name"], row)
        fastest[row["name"]] = min(best, row, key=lambda each: each["cpu_time"])
    return report["context"], list(fastest.values())


def _commit() -> str:
    describe = ["git", "-C", str(command.ROOT), "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"


def _result(row: Row, peak: float, copies: dict[str, float]) -> Result:
    kernel, kind, shape = row["name"].split("/")
    operation, suffix = kernel.split("__")
    isa, _, variant = suffix.partition("_")
    seconds = row["cpu_time"] * 1e-6
    # The roof is the largest copy that is no larger than this call's traffic.
    sizes = sorted(map(int, copies))
    size = max((size for size in sizes if size <= row["bytes"] * seconds * 1.001), default=sizes[0])
    gflops, gbytes = row["FLOPS"] / 1e9, row["bytes"] / 1e9
    figures = (seconds, gflops, gbytes, gflops / peak, gbytes / copies[str(size)])
    labels = (row["name"], row["label"], operation, isa, variant, kind, shape)
    return Result(*labels, bool(row["chosen"]), *(float(f"{figure:.5g}") for figure in figures))


def _summarise(run: Run) -> None:
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.benchmarks:
        groups[result.name if len(run.benchmarks) <= 60 else result.family, result.isa] += [result]
    width = max(len(name) for name, _ in groups)
    print(f"{'medians':<{width}} ISA        count         us  GFLOP/s     GB/s  of roof")
    for (name, isa), rows in groups.items():
        times = median(row.seconds for row in rows) * 1e6
        rates = median(r.gflops for r in rows), median(r.gbytes_per_second for r in rows)
        share = median(max(row.share_of_fma_peak, row.share_of_bandwidth) for row in rows)
        figures = f"{times:10.2f} {rates[0]:8.1f} {rates[1]:8.1f} {share:8.0%}"
        print(f"{name:<{width}} {isa:<9} {len(rows):6} {figures}")
    for isa in run.skipped_isas:
        print(f"skipped {isa}: this CPU or build lacks it")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    command.add_selection(parser)
    parser.add_argument("--output", type=Path, default=command.FOLDER / "results.json")
    options = parser.parse_args()
    if not command.list_names(options.program, options):
        raise command.BenchError(f"only the peaks match '{options.filter}'")
    command.pin_to_one_core()

    timing = ["--benchmark_min_time=0.002", f"--benchmark_repetitions={1 if options.brief else 3}"]
    peaks = ["--benchmark_filter=^peak_", "--benchmark_min_time=0.004", "--benchmark_repetitions=5"]
    _, roofs = _measure(options.program, *peaks)
    context, rows = _measure(options.program, *command.selection(options), *timing)
    # A busy moment must not lower the roofs, so they are measured before and after.
    pairs = zip(roofs, _measure(options.program, *peaks)[1], strict=True)
    roofs = [min(pair, key=lambda row: row["cpu_time"]) for pair in pairs]
    gflops = {r["name"].split("__")[1]: r["FLOPS"] / 1e9 for r in roofs if r["FLOPS"]}
    copies = {r["name"].split("/")[1]: r["bytes"] / 1e9 for r in roofs if r["bytes"]}
    run = Run(
        cpu=context["cpu"],
        compiler=context["compiler"],
        commit=_commit(),
        date=context["date"],
        skipped_isas=context["skipped_isas"].split(),
        peak_gflops=gflops,
        copy_gbytes_per_second=copies,
        benchmarks=[_result(r, max(gflops.values()), copies) for r in rows if r["label"] != "peak"],
    )
    command.write_whole(options.output, run.to_json())
    _summarise(run)
    print(f"wrote {options.output}")
    return 0


if __name__ == "__main__":
    command.run_main(main)
