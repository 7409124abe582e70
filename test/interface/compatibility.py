"""Holds the public interface against the lists in released/. See scripts/test compatibility."""

import json
import re
import sys
from pathlib import Path

from library import BUILD, ROOT, SHARED, load, output_of

RELEASED = Path(__file__).with_name("released")
ffi, kiln = load()


def symbols():
    for line in output_of("nm", "-D", "--defined-only", SHARED).splitlines():
        _, section, name = line.split()
        if not name.startswith("kiln_") or name not in dir(kiln):
            sys.exit(f"compatibility: {name} is exported, but no public header declares it")
        yield f"{name}: {ffi.typeof(getattr(kiln, name)).cname}" if section == "T" else name


def types():
    """Offsets are those of 64-bit targets. Sizes are left out, since fields may be appended."""
    for name in ffi.list_types()[0]:
        declared = ffi.typeof(name)
        if declared.kind == "enum":
            yield from (f"{name}: {key} = {value}" for key, value in declared.relements.items())
        for member, field in (declared.kind == "struct" and declared.fields) or []:
            yield f"{name} +{field.offset:03}: {ffi.getctype(field.type, member)}"


def kernels():
    """From the generated files, which unlike this build hold every ISA."""
    for source in ROOT.glob("src/gen/*/*.c"):
        yield from re.findall(r'\.name = "(\w+)"', source.read_text())


def primitives():
    yield from re.findall(
        r"\bv(?:f32|tail|mask)_\w+(?=\()", (ROOT / "include/kiln/simd/common.h").read_text()
    )


def fields_of(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from fields_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields_of(inner, f"{path}[]")


def json_fields():
    for command in (["info"], ["list"], ["check", "--family=f32_scale", "--isa=scalar"]):
        report = output_of(BUILD / "bin/kiln", *command, "--json", env={})
        yield from fields_of(json.loads(report), command[0])


def main(mode=None):
    failed = False
    for part in (symbols, types, kernels, primitives, json_fields):
        path = RELEASED / f"{part.__name__}.txt"
        present = set(part())
        listed = set(path.read_text().splitlines()) if mode != "--replace" else set()
        if mode:
            listed |= present
            path.write_text("".join(f"{line}\n" for line in sorted(listed)))
        for problem, lines in (
            ("removed or changed, which breaks users", listed - present),
            ("new; list it with scripts/test compatibility --add", present - listed),
        ):
            for line in sorted(lines):
                print(f"{path.name}: {line}: {problem}")
                failed = True
        print(f"compatibility: {len(listed & present)} of {len(listed)} {part.__name__} hold")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
