"""Holds the public interface against the lists in released/. See scripts/test compatibility."""

import itertools
import json
import re
import sys
from pathlib import Path

from library import BUILD, ROOT, SHARED, load, output_of

RELEASED = Path(__file__).with_name("released")
# Callers only ever get pointers to these, so the library may add fields at their ends.
LIBRARY_OWNED = {
    "kiln_case",
    "kiln_choice",
    "kiln_conv2d_plan",
    "kiln_costs",
    "kiln_feature_state",
    "kiln_layer_tuning",
    "kiln_set_aside_line",
    "kiln_table_info",
}
ffi, kiln = load()


def symbols():
    for line in output_of("nm", "-D", "--defined-only", SHARED).splitlines():
        _, section, name = line.split()
        if not name.startswith("kiln_") or name not in dir(kiln):
            sys.exit(f"compatibility: {name} is exported, but no public header declares it")
        yield f"{name}: {ffi.typeof(getattr(kiln, name)).cname}" if section == "T" else name


def types():
    """Offsets are those of 64-bit targets."""
    for name in ffi.list_types()[0]:
        declared = ffi.typeof(name)
        if declared.kind == "enum":
            yield from (f"{name}: {key} = {value}" for key, value in declared.relements.items())
        for member, field in (declared.kind == "struct" and declared.fields) or []:
            yield f"{name} +{field.offset:03}: {ffi.getctype(field.type, member)}"


def sizes():
    """A struct's size is frozen, unless it holds that size or the library owns it."""
    for name in ffi.list_types()[0]:
        declared = ffi.typeof(name)
        if declared.kind == "struct" and declared.fields:
            is_sized = declared.fields[0][0] == "size" or name == "kiln_kernel_annex"
            may_grow = is_sized or name in LIBRARY_OWNED
            yield f"{name}: {'at least ' * may_grow}{ffi.sizeof(declared)}"


def has_grown(line, present):
    """Whether `present` has this line of sizes(), with a larger number."""
    name, _, least = line.partition(": at least ")
    today = [other.split()[-1] for other in present if other.startswith(f"{name}: at least ")]
    return bool(least and today) and int(today[0]) > int(least)


def kinds():
    """An outside kernel names the kinds of shape that it is the default for by their indices."""
    table = ffi.new("kiln_table**")
    if kiln.kiln_table_create(ffi.NULL, table) != kiln.KILN_OK:
        sys.exit(f"compatibility: {ffi.string(kiln.kiln_last_error()).decode()}")
    for index in itertools.count():
        if not (choice := kiln.kiln_table_choice_at(table[0], index)):
            break
        names = choice.operation.name, choice.operation.kinds[choice.kind].name
        operation, kind = (ffi.string(name).decode() for name in names)
        yield f"{operation}: {kind} = {choice.kind}"


def kernels():
    """From the generated files, which unlike this build hold every ISA."""
    for source in ROOT.glob("src/gen/*/*.c"):
        yield from re.findall(r'\.name = "(\w+)"', source.read_text())


def primitives():
    for header in "common.h", "i8.h":
        text = (ROOT / "include/kiln/simd" / header).read_text()
        yield from re.findall(r"\bv(?:[fi]\d+|tail|mask)_\w+(?=[(,])", text)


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
    for part in (symbols, types, sizes, kinds, kernels, primitives, json_fields):
        path = RELEASED / f"{part.__name__}.txt"
        present = set(part())
        listed = set(path.read_text().splitlines()) if mode != "--replace" else set()
        present |= {line for line in listed if has_grown(line, present)}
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
