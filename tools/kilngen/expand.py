"""Multiplies a manifest's variant lines by its operations and the ISAs, and ranks the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kilngen.fields import Table
from kilngen.isa import Isa
from kilngen.jinja import Renderer
from kilngen.manifest import C_IDENTIFIER, VARIANT_KEYS, Family, Operation, Signature
from kilngen.resources import element_types

MAX_KERNELS = 4096  # of one family


@dataclass(frozen=True)
class Packing:
    """How a kernel's weights are laid out: see kiln_kernel_panel()."""

    panel: int
    k_group: int
    type: str


@dataclass
class Kernel:
    name: str
    signature: Signature
    operation: Operation
    isa: Isa
    parameters: dict[str, Any]
    values: dict[str, Any]  # what its template sees
    tile_rows: int
    tile_columns: int
    registers: int
    packing: Packing | None
    template: str  # in its family's folder
    source: Path | None  # a hand-written variant's file
    symbol: str
    default_kinds: list[str] = field(default_factory=list)
    claimed_kinds: list[str] = field(default_factory=list)  # those of them that a `best` names

    @property
    def has_annex(self) -> bool:
        """Whether its row says more than kiln_kernel can hold: see kiln/annex.h."""
        return bool(self.packing or self.signature.leads_layers or self.isa.header)


def expand_family(
    family: Family, isas: list[Isa], renderer: Renderer, warn: Callable[[str], None]
) -> list[Kernel]:
    kernels: list[Kernel] = []
    for signature in family.signatures:
        if len(signature.variants) > MAX_KERNELS:
            signature.table.fail(f"more than the limit of {MAX_KERNELS} variants")
        for line in signature.variants:
            _check_line(line, signature, isas)
        for isa in isas:
            for operation in signature.operations:
                kernels += _expand_operation(family, signature, operation, isa, renderer, warn)
                if len(kernels) > MAX_KERNELS:
                    signature.table.fail(f"more than the limit of {MAX_KERNELS} kernels a family")
    return kernels


def _check_line(line: Table, signature: Signature, isas: list[Isa]) -> None:
    line.allow(*signature.parameters, *VARIANT_KEYS)
    line.check_known("ISA", line.get_list("isa", str), (isa.name for isa in isas))
    line.check_known("kind", line.get_list("best", str), (kind.name for kind in signature.kinds))
    operations = (operation.name for operation in signature.operations)
    line.check_known("operation", line.get_list("operations", str), operations)
    for key, valid in signature.parameters.items():
        value = line.values.get(key, valid[0])
        if type(value) is not type(valid[0]) or value not in valid:
            choices = f"{valid[0]} to {valid[-1]}" if type(valid[0]) is int else valid
            line.fail(f"impossible tile: {key} is {value!r}; valid: {choices}")
    template = line.get("template", str, signature.template.name)
    if not (signature.template.parent / template).is_file():
        line.fail(f"template {template!r} does not exist beside {signature.template.name}")
    if "source" in line.values or "symbol" in line.values:
        line.get("label", str)
        if not (line.path.parent / line.get("source", str)).is_file():
            line.fail(f"source {line.values['source']!r} does not exist")
        if not C_IDENTIFIER.fullmatch(line.get("symbol", str)):
            line.fail(f"symbol {line.values['symbol']!r} is not a C identifier")
        if len(line.get_list("isa", str)) != 1:
            line.fail("a hand-written variant names exactly one ISA")


def _expand_operation(
    family: Family,
    signature: Signature,
    operation: Operation,
    isa: Isa,
    renderer: Renderer,
    warn: Callable[[str], None],
) -> list[Kernel]:
    """The first line that applies is the default; later ones take kinds from it with `best`."""
    kernels: dict[str, Kernel] = {}
    best: dict[str, Kernel] = {}
    has_family = isa.has_family(family.folder.name)
    shared = family.table.child("constants").values | isa.template_values() | operation.values
    for key in signature.parameters:
        if key in shared or key in ("name", "operation"):
            signature.table.fail(f"the parameter {key} would hide the value of that name")
    for line in signature.variants:
        named_isas = line.get_list("isa", str)
        if not (isa.name in named_isas if named_isas else has_family):
            continue
        if operation.name not in (line.get_list("operations", str) or [operation.name]):
            continue
        parameters = {k: line.values.get(k, valid[0]) for k, valid in signature.parameters.items()}
        values = shared | parameters | {"operation": operation.name}
        if not renderer.evaluate(line, line.get("when", str, "true"), values):
            continue
        made = _make_kernel(line, signature, operation, isa, parameters, values, renderer)
        kernel = kernels.setdefault(made.name, made)
        claims = [kind for kind in line.get_list("best", str) if best.get(kind) is not kernel]
        if kernel is not made and (not claims or kernel.parameters != parameters):
            line.fail(f"duplicate variant {kernel.name}")
        if kernel is made and kernel.registers > isa.registers:
            warn(
                f"{line.where}: {kernel.name} needs {kernel.registers} registers, "
                f"but {isa.name} has {isa.registers}"
            )
        best |= dict.fromkeys(claims, kernel)

    is_complete = has_family and not family.is_extension
    if is_complete and not kernels and not isa.parent:
        signature.table.fail(f"{operation.name} has no {isa.name} variant to fall back on")
    for kind in signature.kinds:
        chosen = best.get(kind.name)
        if chosen:
            chosen.claimed_kinds.append(kind.name)
        if not chosen and is_complete and isa.lanes <= (kind.max_lanes or isa.lanes):
            chosen = best.get(signature.kinds[-1].name) or next(iter(kernels.values()), None)
        if chosen:
            chosen.default_kinds.append(kind.name)
    return list(kernels.values())


def _make_kernel(
    line: Table,
    signature: Signature,
    operation: Operation,
    isa: Isa,
    parameters: dict[str, Any],
    values: dict[str, Any],
    renderer: Renderer,
) -> Kernel:
    def number(key: str, default: str, least: int = 1, table: Table = signature.table) -> int:
        value = renderer.evaluate(table, table.get(key, str, default), values)
        if type(value) is not int or value < least:
            table.fail(f"{key} gives {value!r}, not an integer of at least {least}")
        return value

    def packing(table: Table) -> Packing:
        panel = number("panel", signature.text("tile_columns", "lanes"), table=table)
        element = renderer.format(table, table.get("type", str), values)
        table.check_known("type", [element], element_types())
        return Packing(panel, number("k_group", "1", table=table), element)

    for rule in signature.table.get_list("require", str):
        if not renderer.evaluate(signature.table, rule, values):
            line.fail(f"impossible tile for {operation.name} on {isa.name}: it needs {rule}")
    tile = renderer.format(signature.table, signature.text("tile"), values)
    suffix = "_".join(filter(None, [isa.name, tile, line.get("label", str, "")]))
    name = f"{operation.name}__{line.check_name(suffix)}"
    source = line.get("source", str, "")
    return Kernel(
        name=name,
        signature=signature,
        operation=operation,
        isa=isa,
        parameters=parameters,
        values=values | {"name": name},
        tile_rows=number("tile_rows", "1"),
        tile_columns=number("tile_columns", "lanes"),
        registers=number("registers", "0", least=0),
        packing=packing(signature.packing) if signature.packing else None,
        template=line.get("template", str, signature.template.name),
        source=line.path.parent / source if source else None,
        symbol=line.get("symbol", str, name),
    )
