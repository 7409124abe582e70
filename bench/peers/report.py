"""Timings as Markdown, JSON and a chart."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from .race import Timing, Timings
from .targets import TARGETS, Target

JSON_VERSION = 1

Results = dict[str, dict[str, Timings]]  # by section, then by case


def _duration(seconds: float) -> str:
    if seconds < 1e-6:
        return f"{seconds * 1e9:.1f} ns"
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.3f} ms"


def _timing(timing: Timing | None) -> str:
    if timing is None:
        return ""
    return _duration(timing.seconds) + (f" ({timing.setting})" if timing.setting else "")


def _figure(target: Target, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}x" if target.rival else _duration(value)


def _goal(target: Target) -> str:
    if not target.rival:
        return f"under {_duration(target.bound)}"
    if target.at_most:
        return f"at most {target.bound:g}x the time of {target.rival}"
    return f"{target.bound:g}x the speed of {target.rival}"


def _table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in cells)
    return f"## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def _section(section: str, cases: dict[str, Timings]) -> str:
    competitors = list(dict.fromkeys(name for timings in cases.values() for name in timings))
    ratios = {
        f"Kiln / {t.rival}" if t.at_most else f"{t.rival} / Kiln": replace(t, case="")
        for t in TARGETS
        if t.section == section and t.rival
    }
    rows = (
        [case]
        + [_timing(timings.get(name)) for name in competitors]
        + [_figure(target, target.value(case, timings)) for target in ratios.values()]
        for case, timings in cases.items()
    )
    return _table(section, ["Case", *competitors, *ratios], rows)


def _verdicts(results: Results) -> Iterator[tuple[Target, float]]:
    for target in TARGETS:
        measured = target.measure(results.get(target.section, {}))
        if measured is not None:
            yield target, measured


def markdown(results: Results, about: dict[str, str]) -> str:
    verdicts = (
        [
            target.work,
            _goal(target),
            _figure(target, value),
            "met" if target.met(value) else "missed",
        ]
        for target, value in _verdicts(results)
    )
    return "\n".join(
        [
            "".join(f"- {name}: {text}\n" for name, text in about.items()),
            *(_section(section, cases) for section, cases in results.items()),
            _table("Targets", ["Work", "Target", "Measured", "Verdict"], verdicts),
        ]
    )


def write_json(path: Path, results: Results, about: dict[str, str]) -> None:
    targets = [
        {"work": target.work, "target": _goal(target), "measured": value, "met": target.met(value)}
        for target, value in _verdicts(results)
    ]
    report = {"version": JSON_VERSION, "about": about, "sections": results, "targets": targets}
    path.write_text(json.dumps(report, indent=1, default=asdict) + "\n")


def write_chart(path: Path, results: Results) -> None:
    """Bars of Kiln's speed over each rival's, with a mark at the target."""
    import matplotlib  # only here: it takes half a second to load
    from matplotlib.figure import Figure

    rows = [(t, value) for t, value in _verdicts(results) if t.rival and not t.at_most]
    labels = [f"{target.work} vs {target.rival}: {value:.2f}x" for target, value in rows]
    figure = Figure(figsize=(8, 1 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#3b7dba" if target.met(value) else "#e08a2e" for target, value in rows]
    axes.barh(labels, [value for _, value in rows], color=colours)
    axes.plot([target.bound for target, _ in rows], labels, "k|", markersize=14, label="target")
    axes.axvline(1, color="grey", linewidth=0.6, zorder=0)
    axes.invert_yaxis()
    figure.supxlabel("Kiln's speed over the other's (orange: target missed)", fontsize="medium")
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kiln"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
