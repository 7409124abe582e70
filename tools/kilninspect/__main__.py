"""Compiles kernels, counts the spills in their inner loops, and estimates them with llvm-mca."""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kilninspect.loops import Loop, inner_loops
from kilninspect.targets import Target, target_of

ROOT = Path(__file__).resolve().parents[2]
COMPILERS = ("gcc", "clang")


class InspectError(Exception):
    pass


@dataclass(frozen=True)
class Kernel:
    name: str
    base: str  # the base level of its ISA
    flags: list[str]
    source: Path
    default_kinds: list[str]


def isa_setting(folder: Path, isa: str, key: str) -> str:
    """From what the build reads, which has an outside module's features too."""
    found = re.search(
        rf'set\(kiln_{isa}_{key} "?(.*?)"?\)\n', (folder / "kernels.cmake").read_text()
    )
    if found is None:
        raise InspectError(f"{folder}/kernels.cmake has no {key} for {isa}; generate again")
    return found[1]


def generated_kernels(folder: Path) -> list[Kernel]:
    row = r'\{\.name = "(\w+)",.*?(?:\.default_kinds =[^/]*// ([^\n]*)\s*)?\.function'
    kernels = []
    for source in sorted(folder.glob("*/*.c")):
        if rows := re.findall(row, source.read_text(), re.S):
            base = isa_setting(folder, source.stem, "base")
            flags = isa_setting(folder, source.stem, "flags").replace(";", " ").split()
            kernels += [
                Kernel(name, base, flags, source, kinds.split(", ")) for name, kinds in rows
            ]
    return kernels


def output_of(command: list[str], text: str) -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode != 0:
        raise InspectError(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def compile_alone(kernel: Kernel, target: Target, compiler: str) -> str:
    """With the flags of a release build. Without the list of rows, the other kernels are unused."""
    text = kernel.source.read_text().partition("\nconst kiln_kernel* const ")[0]
    text += f"\nconst void* const kept = &{kernel.name}_row;\n"
    folders = ROOT / "include", ROOT / "src/gen/include", kernel.source.parents[1] / "include"
    flags = ["-std=c11", "-O2", "-fPIC", "-ffp-contract=off", *kernel.flags]
    flags += [f"-I{folder}" for folder in (*folders, kernel.source.parent)]
    return output_of(
        [*target.architecture.compiler(compiler), *flags, "-S", "-o-", "-xc", "-"], text
    )


def estimate(loop: Loop, target: Target, cpu: str, directive: str) -> tuple[float, float]:
    """Cycles a round, and the share of peak, if all data is in L1 and every branch is foreseen."""
    mca = ["llvm-mca-19", f"-mtriple={target.architecture.triple}", f"-mcpu={cpu}", "-json"]
    mca += target.architecture.mca_flags
    peak, body = (
        json.loads(output_of(mca, text))["CodeRegions"][0]["SummaryView"]
        for text in (target.peak, "\n".join([directive, *loop.instructions]))
    )
    cycles = body["TotalCycles"] / body["Iterations"]
    return cycles, 100 * loop.multiply_adds * peak["BlockRThroughput"] / cycles


def inspect(kernel: Kernel, compiler: str, options: argparse.Namespace) -> tuple[str, bool]:
    """Returns the lines to print, and whether the loops meet the limits."""
    target = target_of(kernel.base)
    if target is None:
        raise InspectError(f"{kernel.name}: tools/kilninspect/targets.py has no {kernel.base}")
    assembly = compile_alone(kernel, target, compiler)
    directive = ".thumb" if "\t.thumb\n" in assembly else ""  # armv7 has two encodings
    loops = list(inner_loops(assembly, target.architecture))
    if not loops:
        raise InspectError(f"{kernel.name} has no loop under {compiler}")
    most = max(loop.multiply_adds for loop in loops)
    main_functions = {loop.function for loop in loops if loop.multiply_adds == most}
    cpu = options.cpu or target.cpu
    lines, passed = [], True
    for loop in loops:
        if not (options.all_functions or loop.function in main_functions):
            continue
        if most and not loop.multiply_adds:
            continue
        cycles, share = estimate(loop, target, cpu, directive)
        faults = ["SPILLS"] * (options.no_spills and loop.vector_stack > 0)
        faults += ["SLOW"] * (loop.multiply_adds == most and share < options.min_peak)
        passed &= not faults
        lines.append(
            f"{loop.function:52} {compiler:6} {len(loop.instructions):6} {loop.multiply_adds:5} "
            f"{loop.vector_stack:7} {loop.integer_stack:8} {cycles:7.1f} {share:4.0f}% {cpu} "
            f"{' '.join(faults)}".rstrip()
        )
        lines += [f"    {line}" for line in loop.instructions if options.assembly]
    return "\n".join(lines), passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/inspect", description=__doc__)
    add = parser.add_argument
    add("kernels", nargs="+", metavar="KERNEL", help="a name from `kiln list`; * is a wildcard")
    add("--default-for", metavar="KIND", help="only the shipped choices for this kind of shape")
    add("--generated", type=Path, default=ROOT / "src/gen", help="a folder that kilngen wrote")
    add("--compiler", choices=[*COMPILERS, "clang-14"], help="default: gcc and clang")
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
    print(f"{'FUNCTION':59} LENGTH  FMAS VECTORS INTEGERS  CYCLES  PEAK MODEL")
    compilers = [options.compiler] if options.compiler else COMPILERS
    all_passed = True
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for job in [pool.submit(inspect, k, c, options) for k in kernels for c in compilers]:
            text, passed = job.result()
            print(text, flush=True)
            all_passed &= passed
    return all_passed


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else "inspect: a loop misses the limits")
    except InspectError as error:
        sys.exit(f"inspect: {error}")
