"""Which nodes Kiln takes, and where the time goes: from its report and ONNX Runtime's trace."""

import json
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..onnxruntime import PROVIDER
from .sessions import Feed, Session, Setup

CONTROL_FLOW = ("If", "Loop", "Scan")  # their time is that of the nodes inside them


@dataclass(frozen=True)
class Left:
    node: str
    op: str
    reason: str


@dataclass(frozen=True)
class Step:
    by: str  # "kiln" or "onnxruntime"
    node: str
    kind: str
    seconds: float  # in one run of the model


@dataclass(frozen=True)
class Breakdown:
    claimed_nodes: int
    regions: int
    left: list[Left]
    steps: list[Step]  # the slowest first


def _steps(events: list[Any], trace: list[Any], runs: int) -> list[Step]:
    totals: Counter[tuple[str, str, str]] = Counter()
    for event in events:
        if event["event"] == "step":
            totals["kiln", event["node"], event["kind"]] += event["seconds"]
    for event in trace:
        if event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
            node, op = event["name"].removesuffix("_kernel_time"), event["args"]["op_name"]
            if event["args"]["provider"] != PROVIDER and op not in CONTROL_FLOW:
                totals["onnxruntime", node, op] += event["dur"] * 1e-6
    return [Step(*key, seconds / runs) for key, seconds in totals.most_common()]


def breakdown(setup: Setup, feed: Feed, runs: int) -> Breakdown:
    with tempfile.TemporaryDirectory() as name:
        report = Path(name, "report.jsonl")
        report.touch()
        reporting = replace(setup, options=setup.options | {"report": str(report)})
        session = Session(reporting, trace_prefix=Path(name, "trace"))
        for _ in range(runs):
            session.run(feed)
        text = Path(session.inner.end_profiling()).read_text("utf-8", "replace")
        del session  # which writes its steps
        events = [
            json.loads(line) for line in report.read_text("utf-8", "replace").split("\n")[:-1]
        ]
    try:
        trace = json.loads(text, strict=False)
    except ValueError:  # some versions do not escape the names of nodes
        trace = []

    # ONNX Runtime may ask about a node more than once, and the last answer holds.
    verdicts = {(e["node"], e["op"]): e for e in events if e["event"] in ("claimed", "left")}
    claimed = [e for e in verdicts.values() if e["event"] == "claimed"]
    left = [Left(*node, e["reason"]) for node, e in verdicts.items() if e["event"] == "left"]
    regions = {event["region"] for event in claimed}
    return Breakdown(len(claimed), len(regions), left, _steps(events, trace, runs))
