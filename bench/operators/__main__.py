"""Races single operators against ONNX Runtime, memcpy and the FMA peak, on one core."""

import argparse
import importlib
import pkgutil
import re
import sys

import onnxruntime

from peers.race import BenchError, pin_to_first_core

from . import cases, report, roofs
from .contest import Case, measure


def _cases_by_operator(pattern: re.Pattern[str]) -> dict[str, list[Case]]:
    names = [f"{cases.__name__}.{module.name}" for module in pkgutil.iter_modules(cases.__path__)]
    every = [case for name in names for case in importlib.import_module(name).cases()]
    chosen: dict[str, list[Case]] = {}
    for case in every:
        if pattern.search(f"{case.operator}/{case.name}"):
            chosen.setdefault(case.operator, []).append(case)
    if not chosen:
        operators = ", ".join(dict.fromkeys(case.operator for case in every))
        raise BenchError(f"no case matches '{pattern.pattern}'; the operators are {operators}")
    return chosen


def _race(case: Case, seconds: float) -> report.Figures:
    try:
        contest = case.prepare()
        times = measure(contest, seconds)
    except (BenchError, RuntimeError) as error:
        raise BenchError(f"{case.operator}/{case.name}: {error}") from None
    figures = report.figures_of(contest, times)
    print(report.row(case.name, times, figures), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench operators", description=__doc__)
    parser.add_argument("--filter", default="", metavar="RE", help="searched in OPERATOR/SHAPE")
    parser.add_argument("--seconds", type=float, default=0.1, metavar="S", help="for each shape")
    options = parser.parse_args()
    try:
        chosen = _cases_by_operator(re.compile(options.filter))
        pin_to_first_core()
        print(f"Kiln on {roofs.isa()}, ONNX Runtime {onnxruntime.__version__}. ! marks a miss.")
        for operator, shapes in chosen.items():
            print(report.heading(operator))
            print(*report.summary([_race(case, options.seconds) for case in shapes]), sep="\n")
    except (BenchError, re.error) as error:
        sys.exit(f"bench: error: {error}")


if __name__ == "__main__":
    main()
