"""Compiles kernels, counts the spills in their inner loops, and estimates them with llvm-mca."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from kilninspect.assembly import compile_alone
from kilninspect.estimates import Core
from kilninspect.kernels import ROOT, InspectError, Kernel, generated_kernels, product_type
from kilninspect.loops import inner_loops


def inspect(
    kernel: Kernel, core: Core, compiler: str, options: argparse.Namespace
) -> tuple[str, bool]:
    """Returns the lines to print, and whether the loops meet the limits."""
    assembly = compile_alone(kernel, core.architecture, compiler)
    loops = list(inner_loops(assembly, core.architecture))
    if not loops:
        raise InspectError(f"{kernel.name} has no loop under {compiler}")
    type_name = product_type(kernel.name)
    longest, beside = core.main_loops(kernel, loops)
    if options.all_functions:
        beside = [loop for loop in loops if loop.multiply_adds or not longest[0].multiply_adds]
    lines, passed = [], True
    for estimate in core.against_arithmetic([(loop, type_name) for loop in beside]):
        loop, share = estimate.loop, 100 * estimate.share
        faults = ["SPILLS"] * (options.no_spills and loop.vector_stack > 0)
        faults += ["SLOW"] * (loop in longest and share < options.min_peak)
        passed &= not faults
        lines.append(
            f"{loop.function:52} {compiler:6} {len(loop.instructions):6} {loop.multiply_adds:5} "
            f"{loop.vector_stack:7} {loop.integer_stack:8} {estimate.cycles:7.1f} {share:4.0f}% "
            f"{estimate.peak:4} {core.name} {' '.join(faults)}".rstrip()
        )
        lines += [f"    {line}" for line in loop.instructions if options.assembly]
    return "\n".join(lines), passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/inspect", description=__doc__)
    add = parser.add_argument
    add("kernels", nargs="+", metavar="KERNEL", help="a name from `kiln list`; * is a wildcard")
    add("--default-for", metavar="KIND", help="only the shipped choices for this kind of shape")
    add("--generated", type=Path, default=ROOT / "src/gen", help="a folder that kilngen wrote")
    add("--compiler", choices=["gcc", "clang", "clang-14"], help="default: gcc and clang")
    add("--cpu", help="a model that llvm-mca knows, such as cortex-a55 or znver4")
    add("--all-functions", action="store_true", help="also those for smaller tiles")
    add("--assembly", action="store_true", help="print each loop")
    add("--no-spills", action="store_true", help="fail if a vector is on the stack")
    add(
        "--min-peak", type=float, default=0, metavar="PERCENT", help="fail if the longest is slower"
    )
    return parser.parse_args()


def main() -> bool:
    options = parse_options()
    known = generated_kernels(options.generated)
    known = [k for k in known if options.default_for in (None, *k.default_kinds)]
    kernels = []
    for pattern in options.kernels:
        matches = [kernel for kernel in known if fnmatchcase(kernel.name, pattern)]
        if not matches:
            raise InspectError(f"no kernel in {options.generated} matches {pattern}")
        kernels += matches

    print(f"{'':72} ON THE STACK")
    print(f"{'FUNCTION':59} LENGTH  FMAS VECTORS INTEGERS  CYCLES  PEAK OF   MODEL")
    all_passed, jobs = True, []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for kernel in kernels:
            isa = kernel.isa
            if not (isa.core and isa.architecture):
                print(f"{kernel.name:52} no estimate: isa.toml gives {isa.name} no core")
                all_passed &= not (options.no_spills or options.min_peak)
                continue
            core = Core(options.cpu or isa.core, isa, isa.architecture)
            compilers = [options.compiler] if options.compiler else isa.architecture.compilers
            jobs += [pool.submit(inspect, kernel, core, each, options) for each in compilers]
        for job in jobs:
            text, passed = job.result()
            print(text, flush=True)
            all_passed &= passed
    return all_passed


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else "inspect: a loop misses the limits")
    except InspectError as error:
        sys.exit(f"inspect: {error}")
