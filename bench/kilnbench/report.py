"""Makes one self-contained HTML page of a run: checks, speed and regressions on every ISA."""

import argparse
import io
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from kilnbench import command, evidence
from kilnbench.evidence import Evidence
from kilnbench.matrix import matrix_of
from kilnbench.regressions import compare
from kilnbench.results import Result, Run
from kilninspect.kernels import is_bound_by_arithmetic

COLOURS = ["#8c8c8c", "#e69f00", "#009e73", "#0072b2", "#cc79a7", "#d55e00", "#56b4e9"]
COLOURS += ["#b8a900", "#8a63d2", "#a6761d"]
INK = "#010101"  # stands for the page's colour of text, which follows the reader's theme


@dataclass(frozen=True)
class Bar:
    seconds: float  # the geometric mean over the kind's shapes
    share: float  # of the speed of the kind's fastest variant
    chosen: bool
    results: list[Result]


Chart = dict[tuple[str, str], dict[str, Bar]]  # by ISA and variant, then by kind


def _chart(results: list[Result]) -> Chart:
    """An operator has no variants, so it gets a row for each shape."""
    if results[0].family == "operators":
        results = [replace(r, variant=r.shape) for r in sorted(results, key=lambda r: r.shape)]
    fastest: dict[tuple[str, str], float] = {}
    cells: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        shape = result.kind, result.shape
        fastest[shape] = min(fastest.get(shape, result.seconds), result.seconds)
        cells[result.isa, result.variant, result.kind].append(result)
    chart: Chart = defaultdict(dict)
    for (isa, variant, kind), rows in cells.items():
        seconds = geometric_mean(row.seconds for row in rows)
        share = geometric_mean(fastest[kind, row.shape] / row.seconds for row in rows)
        chart[isa, variant][kind] = Bar(seconds, share, rows[0].chosen, rows)
    return chart


def _roofline(run: Run, colours: dict[str, str]) -> str:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    axes = figure.subplots()
    left, right, top = 0.04, 200.0, max(run.peak_gflops.values())
    copies = list(run.copy_gbytes_per_second.items())
    for place, style in zip((0, len(copies) // 2, -1), (":", "--", "-"), strict=True):
        size, rate = copies[place]
        label = f"memcpy of {int(size) >> 10:,} KiB: {rate:.0f} GB/s"
        axes.plot([left, top / rate], [left * rate, top], style, color=INK, lw=1, label=label)
    for isa, peak in run.peak_gflops.items():
        knee = peak / max(run.copy_gbytes_per_second.values())
        label = f"{isa}: peak {peak:.0f} GFLOP/s"
        axes.plot([knee, right], [peak, peak], color=colours[isa], label=label)
    for isa, colour in colours.items():
        kernels = (r for r in run.benchmarks if r.isa == isa and r.family != "operators")
        points = [r for r in kernels if r.chosen and r.gflops > 0 and r.gbytes_per_second > 0]
        intensities = [point.gflops / point.gbytes_per_second for point in points]
        axes.scatter(intensities, [p.gflops for p in points], 14, colour, alpha=0.7, linewidths=0)
    axes.set(xscale="log", yscale="log", xlim=(left, right))
    axes.set(xlabel="Floating-point operations per byte", ylabel="GFLOP/s")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.grid(color=INK, alpha=0.1)
    axes.set_axisbelow(True)
    axes.legend(loc="lower right", frameon=False)
    svg = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg, format="svg", metadata=metadata, transparent=True)
    return svg.getvalue()[svg.getvalue().index("<svg") :].replace(INK, "currentColor")


def render(now: Evidence, stored: Evidence | None = None) -> str:
    run = now.run
    isas = dict.fromkeys([*run.peak_gflops, *(result.isa for result in run.benchmarks)])
    colours = {isa: COLOURS[i % len(COLOURS)] for i, isa in enumerate(isas)}
    families: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in run.benchmarks:
        families[result.family][result.operation].append(result)
    inked = "text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"
    style: Any = {"svg.fonttype": "none", "text.parse_math": False}
    with matplotlib.rc_context(style | dict.fromkeys(inked, INK)):
        roofline = _roofline(run, colours)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["percent"] = "{:.0%}".format
    templates.tests["arithmetic"] = is_bound_by_arithmetic
    return templates.get_template("report.html.j2").render(
        run=run,
        checks=now.checks,
        estimates=now.estimates,
        matrix=matrix_of(now),
        comparison=stored and compare(now, stored),
        colours=colours,
        families=families,
        chart=_chart,
        roofline=roofline,
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench report", description=__doc__)
    add = parser.add_argument
    add("results", type=Path, nargs="?", help="default: the last run, with the last checks")
    add("--checks", type=Path, metavar="FOLDER", help="where scripts/test isas left its JSON")
    add("--against", type=Path, metavar="RUN", help="a stored run, or results, to compare with")
    add("--store", type=Path, metavar="FILE", help="keep this run, for a later --against")
    add("--output", type=Path, default=command.FOLDER / "report.html")
    options = parser.parse_args()
    if options.checks and not options.checks.is_dir():
        raise command.BenchError(f"{options.checks} is not a folder")
    now = evidence.load(options.results or command.FOLDER / "results.json")
    if options.checks or not options.results:
        now = evidence.with_checks(now, options.checks or command.FOLDER)
    stored = evidence.load(options.against) if options.against else None
    command.write_whole(options.output, render(now, stored))
    if options.store:
        command.write_whole(options.store, now.to_json())
    for each in compare(now, stored).regressions if stored else []:
        print(f"REGRESSION: {each.isa} {each.family}: {each.text}")
    print(f"wrote {options.output}")
    return 0


if __name__ == "__main__":
    command.run_main(main)
