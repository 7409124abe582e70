"""Reads family.toml. docs/manifest.md describes its keys."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kilngen.fields import GeneratorError, Table

MAX_DIMENSIONS = 6  # KILN_MAX_DIMENSIONS
MAX_KINDS = 32  # the bits of kiln_kernel.default_kinds
VARIANT_KEYS = ("isa", "operations", "when", "best", "label", "template", "source", "symbol")
DATA_TYPE = re.compile(r"[a-z]+\d+")
C_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Kind:
    name: str
    when: str  # a C condition; empty for the last kind, which takes every other shape
    samples: list[list[int]]
    max_lanes: int


@dataclass(frozen=True)
class Operation:
    name: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Signature:
    name: str
    table: Table
    template: Path
    keys: dict[str, str]  # name: C type
    operations: list[Operation]
    shape: dict[str, list[int]]  # name: the range that checks cover
    kinds: list[Kind]
    parameters: dict[str, list[Any]]  # name: the valid values, default first
    variants: list[Table]
    packing: Table | None
    leads_layers: bool

    def text(self, key: str, default: str = "") -> str:
        return self.table.get(key, str, default)


@dataclass(frozen=True)
class Family:
    name: str
    folder: Path  # holds the templates; for an extension, that of the family it extends
    table: Table
    signatures: list[Signature]
    is_extension: bool = False

    @property
    def data_type(self) -> str:
        """Such as f32, from the start of its name; empty for a family that serves any type."""
        word = self.folder.name.partition("_")[0]
        return word if DATA_TYPE.fullmatch(word) else ""

    def text(self, key: str) -> str:
        return self.table.get(key, str, "")

    @property
    def headers(self) -> list[str]:
        return self.table.get_list("headers", str)


def load_families(templates: Path, builtin: Path) -> list[Family]:
    """Every folder under `templates` that has a manifest. They may extend those of `builtin`."""
    manifests = sorted(templates.glob("*/family.toml"))
    if not manifests:
        raise GeneratorError(f"{templates}: no folder in it has a family.toml")
    families = [load_family(path, builtin) for path in manifests]
    seen: set[tuple[str, str]] = set()
    for signature in (s for f in families if not f.is_extension for s in f.signatures):
        names = [("operation", operation.name) for operation in signature.operations]
        for named in [("signature", signature.name), *names]:
            if named in seen:
                signature.table.fail(f"duplicate {named[0]} {named[1]!r}")
            seen.add(named)
    return families


def load_family(path: Path, builtin: Path) -> Family:
    table = Table.load(path)
    name = table.check_name(path.parent.name)
    if "extends" in table.values:
        return _load_extension(name, table, builtin)
    table.allow("summary", "declarations", "headers", "preamble", "data", "constants", "signature")
    table.get("summary", str)
    signatures = table.child("signature").children()
    if not signatures:
        table.fail("a family needs at least one [signature.NAME] table")
    if not (path.parent / "harness.c").is_file():
        table.fail("the family's folder has no harness.c")
    present = sorted(header.name for header in path.parent.glob("*.h"))
    table.check_known("header", table.get_list("headers", str), present)
    return Family(name, path.parent, table, [_load_signature(*s) for s in signatures.items()])


def _load_extension(name: str, table: Table, builtin: Path) -> Family:
    table.allow("extends", "signature")
    base_name = table.get("extends", str)
    known = sorted(path.parent.name for path in builtin.glob("*/family.toml"))
    table.check_known("family", [base_name], known)
    base = load_family(builtin / base_name / "family.toml", builtin)
    by_name = {signature.name: signature for signature in base.signatures}
    signatures = []
    for key, extension in table.child("signature").children().items():
        table.check_known("signature", [key], by_name)
        extension.allow("variants")
        signatures.append(replace(by_name[key], variants=extension.entries("variants")))
    return Family(name, base.folder, base.table, signatures, is_extension=True)


def _load_signature(name: str, table: Table) -> Signature:
    table.allow(
        *("summary", "template", "arguments", "limits", "keys", "operations", "shape", "kinds"),
        *("parameters", "tile", "tile_rows", "tile_columns", "registers", "require", "variants"),
        *("packing", "leads_layers"),
    )
    for required in ("summary", "arguments", "tile"):
        table.get(required, str)
    template = table.path.parent / table.get("template", str)
    if not template.is_file():
        table.fail(f"template {template.name!r} does not exist")
    key_types = table.child("keys")
    keys = {key_types.check_name(key): key_types.get(key, str) for key in key_types.values}
    shape = {key: _load_range(table.child("shape"), key) for key in table.child("shape").values}
    if not 1 <= len(shape) <= MAX_DIMENSIONS or len(keys) > MAX_DIMENSIONS:
        table.fail(f"shape needs 1 to {MAX_DIMENSIONS} dimensions, and keys at most as many")
    variants = table.entries("variants")
    if not variants:
        table.fail("variants is empty")
    operations = [_load_operation(entry, keys) for entry in table.entries("operations")]
    if any(all(o.values[key] is None for key in keys) for o in operations[:-1]):
        table.fail("an operation that sets no key takes every case, so it must be the last")
    if keys and not operations:
        table.fail("keys need a list of operations")
    return Signature(
        name=name,
        table=table,
        template=template,
        keys=keys,
        operations=operations or [Operation(name, {})],
        shape=shape,
        kinds=_load_kinds(table, len(shape)),
        parameters=_load_parameters(table.child("parameters")),
        variants=variants,
        packing=_load_packing(table.child("packing")) if "packing" in table.values else None,
        leads_layers=table.get("leads_layers", bool, False),
    )


def _load_packing(table: Table) -> Table:
    table.allow("type", "panel", "k_group")
    return table


def _load_range(table: Table, key: str) -> list[int]:
    bounds = table.get_list(table.check_name(key), int)
    if len(bounds) != 2 or not 0 <= bounds[0] <= bounds[1] <= 4096:
        table.fail(f"{key} must be [lowest, highest] within 0 to 4096, not {bounds}")
    return bounds


def _load_parameters(table: Table) -> dict[str, list[Any]]:
    parameters: dict[str, list[Any]] = {}
    for key in table.values:
        values = table.get(table.check_name(key), list)
        if key in VARIANT_KEYS or not values:
            table.fail(f"{key} needs values, and a name other than {', '.join(VARIANT_KEYS)}")
        if type(values[0]) is int:
            low, high = _load_range(table, key)
            values = list(range(low, high + 1))
        parameters[key] = values
    return parameters


def _load_operation(entry: Table, keys: dict[str, str]) -> Operation:
    values = {key: value for key, value in entry.values.items() if key != "name"}
    for key in keys:
        value = values.setdefault(key, None)  # left out: the operation takes any value
        if value is not None and type(value) is not int and not C_IDENTIFIER.fullmatch(str(value)):
            entry.fail(f"{key} must be an integer or the name of a C constant, not {value!r}")
    return Operation(entry.check_name(entry.get("name", str)), values)


def _load_kinds(table: Table, dimensions: int) -> list[Kind]:
    entries = table.entries("kinds")
    if not 1 <= len(entries) <= MAX_KINDS:
        table.fail(f"kinds needs 1 to {MAX_KINDS} entries")
    kinds: list[Kind] = []
    for entry in entries:
        entry.allow("name", "when", "samples", "max_lanes")
        kind = Kind(
            name=entry.check_name(entry.get("name", str)),
            when=entry.get("when", str, ""),
            samples=entry.get_list("samples", list),
            max_lanes=entry.get("max_lanes", int, 0),
        )
        if bool(kind.when) == (entry is entries[-1]):
            entry.fail("every kind but the last needs `when`; the last takes all other shapes")
        if any(kind.name == earlier.name for earlier in kinds):
            entry.fail(f"duplicate kind {kind.name!r}")
        if not kind.samples or not all(
            len(sample) == dimensions and all(type(size) is int and size > 0 for size in sample)
            for sample in kind.samples
        ):
            entry.fail(f"samples must list shapes of {dimensions} positive integers")
        kinds.append(kind)
    return kinds
