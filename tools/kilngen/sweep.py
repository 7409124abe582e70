"""The `sweep` command: generates a grid of variants outside the tree, checks and times each."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from kilngen import output
from kilngen.expand import Kernel
from kilngen.fields import GeneratorError, Table
from kilngen.grid import Contest, grid_kernels, manifest_lines, narrow
from kilngen.isa import Isa, load_isas
from kilngen.jinja import Renderer
from kilngen.manifest import Family, load_families
from kilngen.render import BUILTIN_MODULE, Group, Module

MAX_GRID = 1000


def _shape(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not positive sizes joined by x")
    return [int(size) for size in text.split("x")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("family")
    add("settings", nargs="*", metavar="NAME=VALUES", help="narrows the grid: rows=4..7 acc=1,2")
    add("--isa", required=True)
    add("--operation", default="", metavar="TEXT", help="only operations whose name holds this")
    add("--shape", type=_shape, action="append", help="such as 64x56x56, in place of the samples")
    add("--shipped", action="store_true", help="rank the manifest's variants, with no grid")
    add("--spill", type=int, default=0, metavar="N", help="allow N registers more than the ISA has")
    add("--tolerance", type=float, default=3, metavar="PERCENT", help="a loss to accept (3)")
    add("--top", type=int, default=5, metavar="N", help="kernels to show for each kind (5)")
    add("--source", type=Path, default=Path(), help="Kiln's source tree")
    add("--templates", type=Path, help="in place of the source tree's")
    add("--output", type=Path, default=Path("build/sweep"), help="a scratch folder")


def _call(*command: object, text: str = "") -> str:
    words = [str(word) for word in command]
    # Pins and profiles name kernels that the grid lacks.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("KILN_")}
    done = subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True, env=plain)
    if done.returncode != 0:
        raise GeneratorError(f"{shlex.join(words)} failed ({done.returncode})\n{done.stdout}")
    return done.stdout


def _candidates(
    options: argparse.Namespace, family: Family, isa: Isa, shipped: list[Kernel]
) -> dict[str, Kernel]:
    """The shipped kernels, and those of the grid that fit in registers and differ in their code."""
    settings = dict(setting.partition("=")[::2] for setting in options.settings)
    parameters = {key: None for signature in family.signatures for key in signature.parameters}
    family.table.check_known("parameter", settings, parameters)
    renderer = Renderer(family.folder)
    found = [kernel for kernel in shipped if options.operation in kernel.operation.name]
    for signature in [] if options.shipped else family.signatures:
        for operation in (o for o in signature.operations if options.operation in o.name):
            grid = narrow(signature, settings)
            for kernel in grid_kernels(family, signature, operation, isa, grid, renderer):
                if kernel.registers <= isa.registers + options.spill:
                    found.append(replace(kernel, signature=signature))
    if not 0 < len(found) <= MAX_GRID:
        raise GeneratorError(
            f"the grid has {len(found)} kernels, not 1 to {MAX_GRID}: "
            "change --operation, or narrow it with NAME=VALUES"
        )
    kernels: dict[str, Kernel] = {}
    bodies = set()
    for kernel in found:
        code = renderer.render(kernel.template, kernel.values)
        body = re.sub("//.*", "", code).replace(kernel.name, kernel.operation.name)
        if kernel.name not in kernels and (kernel in shipped or body not in bodies):
            kernels[kernel.name] = kernel
            bodies.add(body)
    return kernels


def _build(module: Module, source: Path, folder: Path) -> Path:
    grid = folder.resolve() / "grid"
    files = module.files(grid)
    stale = {path: files[path] for path in output.stale_files(files)}
    output.write(grid, stale, output.orphans(grid, files))
    settings = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DKILN_GRID={grid}"]
    _call("cmake", "-S", source / "bench/sweep", "-B", folder / "build", *settings)
    _call("cmake", "--build", folder / "build")
    return folder / "build/sweep"


def _contests(kernels: list[Kernel], shapes: list[list[int]] | None) -> list[Contest]:
    contests = []
    for operation, signature in {k.operation.name: k.signature for k in kernels}.items():
        if any(len(shape) != len(signature.shape) for shape in shapes or []):
            signature.table.fail(f"--shape must give {' x '.join(signature.shape)}")
        rivals = [kernel for kernel in kernels if kernel.operation.name == operation]
        for kind in signature.kinds[-1:] if shapes else signature.kinds:
            default = next((k.name for k in rivals if kind.name in k.default_kinds), "")
            names = sorted((kernel.name for kernel in rivals), key=lambda name: name != default)
            seconds: dict[str, list[float]] = {name: [] for name in names}
            name, samples = ("-", shapes) if shapes else (kind.name, kind.samples)
            contests.append(Contest(operation, name, list(samples), default, seconds))
    return contests


def _spell(shape: list[int]) -> str:
    return "x".join(map(str, shape))


def _time(program: Path, contests: list[Contest]) -> list[Contest]:
    """Fills in the seconds. Kinds depend on the ISA, so a sample may drop out, or all of them."""
    heats = [(contest, shape) for contest in contests for shape in contest.shapes]
    requests = "".join(f"{c.kind} {_spell(shape)} {' '.join(c.seconds)}\n" for c, shape in heats)
    launcher = shlex.split(os.environ.get("KILN_BENCH_LAUNCHER", ""))
    answers = _call(*launcher, program, "time", text=requests).splitlines()
    for (contest, shape), answer in zip(heats, answers, strict=True):
        if not answer:
            print(f"skipped {contest.operation} on {_spell(shape)}: not {contest.kind} on this ISA")
            contest.shapes.remove(shape)
            continue
        for times, word in zip(contest.seconds.values(), answer.split(), strict=True):
            times.append(float(word))
    return [contest for contest in contests if contest.shapes]


def _show(contest: Contest, shipped: set[str], top: int) -> None:
    title = f"{contest.operation}, {contest.kind} (us)"
    print(f"\n{title:<52}  loss" + "".join(f" {_spell(shape):>13}" for shape in contest.shapes))
    for place, name in enumerate(sorted(contest.seconds, key=contest.loss)):
        if place < top or name == contest.default:
            role = "default" if name == contest.default else "shipped" if name in shipped else ""
            times = "".join(f" {seconds * 1e6:13.2f}" for seconds in contest.seconds[name])
            print(f"  {name.partition('__')[2]:<40}{role:<10}{contest.loss(name):6.3f}{times}")


def run(options: argparse.Namespace) -> int:
    templates = options.templates or options.source / "templates"
    families = {family.name: family for family in load_families(templates, templates)}
    isas = {isa.name: isa for isa in load_isas(templates / "isa.toml")}
    arguments = Table({}, templates, "sweep")
    arguments.check_known("family", [options.family], families)
    arguments.check_known("ISA", [options.isa], isas)
    family, isa = families[options.family], isas[options.isa]
    module = Module(BUILTIN_MODULE, [family], list(isas.values()), lambda _: None)
    in_manifest = [kernel for g in module.groups if g.isa is isa for kernel in g.kernels]
    shipped = {kernel.name for kernel in in_manifest}
    kernels = _candidates(options, family, isa, in_manifest)
    module.groups = [Group(family, isa, list(kernels.values()))]

    print(f"kilngen: building, checking and timing {len(kernels)} kernels", file=sys.stderr)
    program = _build(module, options.source, options.output)
    if isa.name not in _call(program, "isa").split():
        raise GeneratorError(f"this CPU cannot run {isa.name}, so it cannot be timed here")
    failures = [line.split("\t") for line in _call(program, "check").splitlines()]
    for name, failure in failures:
        print(f"rejected {name}: {failure}")
        del kernels[name]
    contests = _time(program, _contests(list(kernels.values()), options.shape))
    for contest in contests:
        _show(contest, shipped, options.top)
    for signature in [] if options.shape else family.signatures:
        own = [c for c in contests if any(c.operation == o.name for o in signature.operations)]
        if own:
            lines = manifest_lines(own, kernels, shipped, options.tolerance / 100)
            advice = "append to its variants" if lines else "every default is within the tolerance"
            print(f"\n# [signature.{signature.name}]: {advice}", *lines, sep="\n")
    return 1 if failures else 0
