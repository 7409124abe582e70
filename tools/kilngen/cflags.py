"""The `cflags` command, for compiling generated kernels without CMake or an installed Kiln."""

import argparse
import shlex

from kilngen.fields import Table
from kilngen.isa import load_isas
from kilngen.resources import BUILTIN_TEMPLATES, INCLUDE_FOLDERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--isa", default="scalar", help="add the flags of this ISA's kernel files")


def run(options: argparse.Namespace) -> int:
    path = BUILTIN_TEMPLATES / "isa.toml"
    flags = {isa.name: isa.flags for isa in load_isas(path)}
    Table({}, path, "--isa").check_known("ISA", [options.isa.lower()], flags)
    includes = [f"-I{folder}" for folder in INCLUDE_FOLDERS]
    print(shlex.join([*includes, "-ffp-contract=off", *flags[options.isa.lower()]]))
    return 0
