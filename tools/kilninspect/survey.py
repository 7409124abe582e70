"""Estimates the default kernels of the builds that scripts/test isas made, and checks the limits.

It reads each build's `kiln` program, so it compiles only what the limits want a second look at.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from kilninspect.assembly import compile_alone, disassemble, output_of
from kilninspect.estimates import Core, Estimate
from kilninspect.kernels import (
    ISAS,
    ROOT,
    InspectError,
    Kernel,
    generated_kernels,
    is_bound_by_arithmetic,
    product_type,
)
from kilninspect.limits import Limits
from kilninspect.loops import Loop, inner_loops

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Row:
    name: str
    family: str
    isa: str
    compiler: str  # "build", or the one that had a second look
    core: str
    general: bool  # whether it is the default for ordinary shapes
    peak: str
    share: float
    spills: int
    verdict: str  # met, excused or failed; nothing if no limit applies
    reason: str


Loops = list[tuple[Kernel, list[Loop]]]
Findings = dict[str, tuple[Estimate, int]]  # by kernel, with the count of spills


def _arithmetic(core: Core, loops: Loops) -> Findings:
    """For each kernel, the slowest of its main loops, and the most spills beside them."""
    mains = {kernel.name: core.main_loops(kernel, found) for kernel, found in loops}
    asked = [(loop, product_type(name)) for name, (longest, _) in mains.items() for loop in longest]
    answers = iter(core.against_arithmetic(asked))
    return {
        name: (
            min((next(answers) for _ in longest), key=lambda estimate: estimate.share),
            max(loop.vector_stack for loop in beside),
        )
        for name, (longest, beside) in mains.items()
    }


def _memory(core: Core, loops: Loops) -> Findings:
    """For each kernel, the loop that loads and stores the most vectors."""
    mains = {k.name: max(found, key=lambda loop: loop.vector_moves) for k, found in loops}
    mains = {name: loop for name, loop in mains.items() if loop.vector_moves}
    estimates = core.against_memory(list(mains.values()))
    return {name: (e, e.loop.vector_stack) for name, e in zip(mains, estimates, strict=True)}


def survey(
    core: Core, kernels: list[Kernel], assembly: dict[str, str], compiler: str, limits: Limits
) -> list[Row]:
    multiplying: Loops = []
    moving: Loops = []
    for kernel in kernels:
        if loops := list(inner_loops(assembly.get(kernel.name, ""), core.architecture)):
            (multiplying if is_bound_by_arithmetic(kernel.name) else moving).append((kernel, loops))
    results = _arithmetic(core, multiplying) | _memory(core, moving)
    rows = []
    for kernel in kernels:
        labels = kernel.name, kernel.family, core.isa.name, compiler, core.name
        general = "general" in kernel.default_kinds
        if kernel.name in results and results[kernel.name][0].share:
            estimate, spills = results[kernel.name]
            verdict = limits.judge(kernel, estimate.share, spills)
            share = round(estimate.share, 3)
            rows.append(Row(*labels, general, estimate.peak, share, spills, *verdict))
        elif limits.applies_to(kernel):
            rows.append(Row(*labels, general, "", 0, 0, "failed", "no loop of it was found"))
    return rows


def survey_isa(core: Core, kernels: list[Kernel], limits: Limits) -> list[Row]:
    architecture = core.architecture
    build = ROOT / "build" / architecture.platform.replace("x86-64", "release")
    timed = set()
    if architecture.platform == "x86-64":
        listed = json.loads(output_of([str(build / "bin/kiln"), "list", "--json"]))["kernels"]
        timed = {row["name"] for row in listed if row["supported"]}
    # Beyond the limits, the report wants only the general defaults that the host cannot time.
    shown = {kernel.name for kernel in kernels if "general" in kernel.default_kinds} - timed
    kernels = [kernel for kernel in kernels if kernel.name in shown or limits.applies_to(kernel)]
    built = disassemble(build / "bin/kiln", architecture, kernels)
    again = [kernel for kernel in kernels if limits.wants_clang(kernel)]
    by_clang = {kernel.name: compile_alone(kernel, architecture, "clang") for kernel in again}
    rows = survey(core, kernels, built, "build", limits)
    return rows + survey(core, again, by_clang, "clang", limits) if again else rows


def _print(rows: list[Row], unestimated: dict[str, str]) -> None:
    for row in rows:
        if row.verdict in ("excused", "failed"):
            label = "FAILED" if row.verdict == "failed" else "known miss"
            print(
                f"{label:10} {row.name:34} {row.compiler:5} {row.share:4.0%} of {row.peak:4} on "
                f"{row.core:14} {row.spills:2} spills: {row.reason}"
            )
    for isa, reason in unestimated.items():
        print(f"NO ESTIMATE: {isa}: {reason}")
    print(f"{sum(row.verdict == 'met' for row in rows)} estimates meet their limits")


def main() -> bool:
    parser = argparse.ArgumentParser(prog="kilninspect.survey", description=__doc__)
    parser.add_argument("platforms", nargs="+")
    parser.add_argument("--limits", type=Path, default=ROOT / "test/isas/limits.toml")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench/estimates.json")
    options = parser.parse_args()
    limits = Limits.load(options.limits)
    kernels = generated_kernels(ROOT / "src/gen")
    unestimated, jobs = {}, []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name in ISAS:
            own = [kernel for kernel in kernels if kernel.isa.name == name and kernel.default_kinds]
            if name in limits.unestimated or not own:
                unestimated[name] = limits.unestimated.get(name, "no kernel of it is a default")
                continue
            isa = own[0].isa
            if not (isa.core and isa.architecture):
                raise InspectError(f"give {name} a core in isa.toml, or a reason in limits.toml")
            if isa.architecture.platform in options.platforms:
                core = Core(isa.core, isa, isa.architecture)
                jobs.append(pool.submit(survey_isa, core, own, limits))
    rows = [row for job in jobs for row in job.result()]
    values = {"format_version": FORMAT_VERSION, "unestimated": unestimated}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(values | {"estimates": [*map(asdict, rows)]}, indent=1))
    _print(rows, unestimated)
    return all(row.verdict != "failed" for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else "inspect: a loop misses its limits")
    except InspectError as error:
        sys.exit(f"inspect: {error}")
