"""The result of `compare`, for reading."""

from collections import Counter, defaultdict
from textwrap import TextWrapper
from typing import Any

from .inputs import shape_text

Result = dict[str, Any]

ROWS = 10  # of each list; the JSON has the rest
NAMES = {"onnxruntime": "ONNX Runtime", "kiln": "Kiln"}


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _heading(result: Result) -> list[str]:
    lines = [
        f"{result['model']} on {result['cpu']} ({result['isa']}), "
        f"{_count(result['threads'], 'thread')}, onnxruntime {result['onnxruntime_version']}"
    ]
    if result["profile"]:
        lines.append(f"  Profile: {result['profile']}")
    for each in result["inputs"]:
        note = ", made up" if each["made_up"] else ""
        lines.append(f"  {each['name']}: {shape_text(each['shape'])} {each['type']}{note}")
    return lines


def _figures(result: Result) -> list[str]:
    lines = [f"{'':18}{'ONNX Runtime':>14}{'Kiln':>14}"]
    for title, key, scale, unit in (
        ("Median run", "seconds", 1e3, "ms"),
        ("Fastest run", "fastest_seconds", 1e3, "ms"),
        ("First run", "first_run_seconds", 1e3, "ms"),
        ("Creating a session", "create_seconds", 1e3, "ms"),
        ("Peak memory", "peak_bytes", 1e-6, "MB"),
    ):
        values = [result[side][key] * scale for side in NAMES]
        digits = 3 if min(values) < 1 else 1
        lines.append(f"{title:18}" + "".join(f"{x:11.{digits}f} {unit}" for x in values))
    return lines


def _verdict(result: Result) -> list[str]:
    lines = [f"Kiln runs at {result['speedup']:.2f}x the speed of ONNX Runtime."]
    if (largest := result["largest_difference"]) is None:
        lines.append("The outputs DIFFER in shape, or in where they are NaN or infinite.")
    else:
        lines.append(f"Largest difference: {largest:.1e} of an output's largest value.")
    if not result["repeatable"]:
        lines.append("The model is random: two runs of ONNX Runtime differ from each other too.")
    return lines


def _cut(rows: list[str]) -> list[str]:
    rest = [f"  and {len(rows) - ROWS} more, which --json lists"] if len(rows) > ROWS else []
    return rows[:ROWS] + rest


def _nodes(result: Result) -> list[str]:
    by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for node in result["left"]:
        by_reason[node["reason"]][node["op"]] += 1
    wrap = TextWrapper(100, initial_indent="  ", subsequent_indent="      ").fill
    rows = [
        wrap(f"{reason}: " + ", ".join(f"{op} ({count})" for op, count in ops.most_common()))
        for reason, ops in sorted(by_reason.items(), key=lambda item: -item[1].total())
    ]
    took = f"{_count(result['claimed_nodes'], 'node')} in {_count(result['regions'], 'region')}"
    left = f"{len(result['left'])} to ONNX Runtime:" if rows else "none."
    return [f"Kiln took {took}, and left {left}", *_cut(rows)]


def _time(result: Result) -> list[str]:
    groups: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for step in result["steps"]:
        groups[step["by"], step["kind"]].append(step["seconds"])
    total = sum(map(sum, groups.values())) or 1

    def row(seconds: float, by: str, what: str) -> str:
        return f"{seconds * 1e3:10.3f} ms {seconds / total:4.0%}  {NAMES[by]:14}{what}"

    kinds = [
        row(sum(times), by, f"{kind} ({len(times)})")
        for (by, kind), times in sorted(groups.items(), key=lambda item: -sum(item[1]))
    ]
    slowest = [row(s["seconds"], s["by"], f"{s['kind']} {s['node']}") for s in result["steps"][:5]]
    return ["Where the time goes, with Kiln:", *_cut(kinds), "", "The slowest steps:", *slowest]


def text(result: Result) -> str:
    parts = _heading, _figures, _verdict, _nodes, _time
    return "\n\n".join("\n".join(part(result)) for part in parts)
