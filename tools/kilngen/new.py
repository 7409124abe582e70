"""The `new` command."""

import argparse
import os
import re
from pathlib import Path

from kilngen.fields import GeneratorError, Table, read_text
from kilngen.manifest import load_families
from kilngen.render import BUILTIN_MODULE
from kilngen.resources import BUILTIN_TEMPLATES, STARTER

DEFAULT_MODULE = "custom"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="of the family, such as f32_blend")
    parser.add_argument(
        "--templates", type=Path, default="templates", help="its parent folder (default: templates)"
    )
    parser.add_argument(
        "--module",
        help=f"prefix of its C names (default: as the families beside it, or {DEFAULT_MODULE})",
    )


def run(options: argparse.Namespace) -> int:
    name = Table({}, Path("NAME"), "its value").check_name(options.name)
    module = options.module or _module_of(options.templates)
    Table({}, Path("--module"), "its value").check_name(module)
    folder = options.templates / name
    if folder.exists():
        raise GeneratorError(f"{folder}: exists already")
    if name in _names_in_kiln():
        raise GeneratorError(f"Kiln uses the name {name}; choose another, or `extends` its family")

    files = {
        folder / "family.toml": "family.toml.in",
        folder / "kernel.c.j2": "kernel.c.j2.in",
        folder / "harness.c": "harness.c.in",
    }
    project = Path("CMakeLists.txt")
    if not project.exists():
        files[project] = "CMakeLists.txt.in"
    templates = Path(os.path.relpath(options.templates)).as_posix()
    values = {"family": name, "module": module, "templates": templates}
    folder.mkdir(parents=True)
    for path, starter in files.items():
        path.write_text(re.sub(r"@(\w+)@", lambda m: values[m[1]], read_text(STARTER / starter)))
        print(f"wrote {path}")

    if module == BUILTIN_MODULE:
        print(f"\nNext:\n  scripts/try {name}")
        return 0
    if "kiln_add_kernels" not in read_text(project):
        print(f'\nAdd to {project}:\n  kiln_add_kernels({module} "{templates}")')
    print(
        "\nNext, with -DCMAKE_PREFIX_PATH=PREFIX if Kiln is installed in an unusual place:\n"
        "  cmake -S . -B build && cmake --build build --parallel\n"
        f"  build/{module}_cli check --family {name}\n"
        f"  build/{module}_bench --benchmark_filter={name}"
    )
    return 0


def _module_of(templates: Path) -> str:
    for harness in sorted(templates.glob("*/harness.c")):
        if found := re.search(r"\bvoid (\w+?)_prepare_", read_text(harness)):
            return found[1]
    return DEFAULT_MODULE


def _names_in_kiln() -> set[str]:
    families = load_families(BUILTIN_TEMPLATES, BUILTIN_TEMPLATES)
    signatures = [signature for family in families for signature in family.signatures]
    operations = [operation for signature in signatures for operation in signature.operations]
    return {named.name for group in (families, signatures, operations) for named in group}
