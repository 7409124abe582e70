"""Runs Google Benchmark, and relates each result to the machine's measured peaks."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from kilnbench import command
from kilnbench.results import Result, Run

Row = dict[str, Any]


def _measure(program: Path, *arguments: str, passes: int = 1) -> tuple[Row, list[Row]]:
    """The context, and the fastest repetition of each benchmark."""
    repetitions: dict[str, list[Row]] = defaultdict(list)
    for _ in range(passes):
        report = json.loads(command.call(program, "--benchmark_format=json", *arguments))
        for row in (row for row in report["benchmarks"] if row["run_type"] == "iteration"):
            repetitions[row["name"]].append(row)
    ranked = [sorted(rows, key=lambda row: row["cpu_time"]) for rows in repetitions.values()]
    return report["context"], [
        rows[0] | {"spread": rows[-1]["cpu_time"] / rows[0]["cpu_time"]} for rows in ranked
    ]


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
    rounded: list[Any] = [float(f"{figure:.5g}") for figure in figures]
    added: Row = {"default": bool(row["default"]), "spread": round(row["spread"], 3)}
    return Result(*labels, bool(row["chosen"]), *rounded, **added)


def _peaks_by_type(roofs: list[Row]) -> dict[str, dict[str, float]]:
    peaks: dict[str, dict[str, float]] = defaultdict(dict)
    for row in (row for row in roofs if row["FLOPS"]):
        type_name, isa = row["name"].removeprefix("peak_").split("__")
        peaks[isa][type_name.replace("fma", "f32")] = row["FLOPS"] / 1e9
    # Bytes can always be widened, which is faster where no instruction multiplies them.
    return {isa: own | {"i8": max(own["i8"], own["i16"])} for isa, own in peaks.items()}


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

    timing, passes = ["--benchmark_min_time=0.002", "--benchmark_repetitions=3"], 1
    if options.brief:  # repeats in processes of their own do not share a busy moment or addresses
        timing, passes = ["--benchmark_min_time=0.0003"], 3
    peaks = ["--benchmark_filter=^peak_", "--benchmark_min_time=0.002", "--benchmark_repetitions=5"]
    _, roofs = _measure(options.program, *peaks)
    context, rows = _measure(options.program, *command.selection(options), *timing, passes=passes)
    # A busy moment must not lower the roofs, so they are measured before and after.
    pairs = zip(roofs, _measure(options.program, *peaks)[1], strict=True)
    roofs = [min(pair, key=lambda row: row["cpu_time"]) for pair in pairs]
    typed = _peaks_by_type(roofs)
    gflops = {isa: own["f32"] for isa, own in typed.items() if isa in context["bases"].split()}
    copies = {r["name"].split("/")[1]: r["bytes"] / 1e9 for r in roofs if r["bytes"]}
    run = Run(
        cpu=context["cpu"],
        compiler=context["compiler"],
        commit=command.commit(),
        date=context["date"],
        skipped_isas=context["skipped_isas"].split(),
        peak_gflops=gflops,
        copy_gbytes_per_second=copies,
        benchmarks=[_result(r, max(gflops.values()), copies) for r in rows if r["label"] != "peak"],
        peak_gops=typed,
    )
    command.write_whole(options.output, run.to_json())
    _summarise(run)
    print(f"wrote {options.output}")
    return 0


if __name__ == "__main__":
    command.run_main(main)
