"""The `generate` command."""

import argparse
import sys
from pathlib import Path

from kilngen import output
from kilngen.fields import Table
from kilngen.isa import add_outside_features, load_isas
from kilngen.manifest import load_families
from kilngen.render import BUILTIN_MODULE, Module
from kilngen.resources import BUILTIN_TEMPLATES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--templates", type=Path, required=True, help="a folder of family folders")
    parser.add_argument("--output", type=Path, required=True, help="a folder that kilngen owns")
    parser.add_argument("--module", required=True, help="prefix of the generated C names")
    parser.add_argument(
        "--catalogue", type=Path, help="also list the kernels in this Markdown file"
    )
    parser.add_argument("--check", action="store_true", help="write nothing; fail on drift")


def warn(message: str) -> None:
    print(f"kilngen: warning: {message}", file=sys.stderr)


def run(options: argparse.Namespace) -> int:
    name = Table({}, Path("--module"), "its value").check_name(options.module)
    builtin = options.templates if name == BUILTIN_MODULE else BUILTIN_TEMPLATES
    families = load_families(options.templates, builtin)
    isas = load_isas(builtin / "isa.toml")
    if name != BUILTIN_MODULE:
        isas = add_outside_features(isas, options.templates)
    module = Module(name, families, isas, warn)
    files = module.files(options.output)
    if options.catalogue:
        files[options.catalogue] = module.catalogue()

    stale = output.stale_files(files)
    orphans = output.orphans(options.output, files)
    if options.check:
        for problem, paths in (("out of date", stale), ("no longer generated", orphans)):
            for path in paths:
                print(f"kilngen: {path}: {problem}; generate again", file=sys.stderr)
        return 1 if stale or orphans else 0
    output.write(options.output, {path: files[path] for path in stale}, orphans)
    kernels = sum(len(group.kernels) for group in module.groups)
    print(f"kilngen: {kernels} kernels; {len(stale)} files written, {len(orphans)} removed")
    return 0
