"""The instruction sets of isa.toml: base levels, and the features that add to them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kilngen.fields import Table

TRAITS = ("fused", "by_lane", "masked")
MAX_NAME = 23  # kiln_kernel_annex.isa
RANK_STEP = 100  # from a base level to one that extends it, unless that gives its own rank
_SHARED_KEYS = ("flags", "detect", "fallback", "rank", "lanes", "registers", "traits", "only")


@dataclass(frozen=True)
class Isa:
    name: str
    parent: str  # for a feature, its base
    target: str
    flags: list[str]  # all of them, inherited ones included
    detect: str
    fallback: str
    rank: int
    lanes: int
    registers: int
    traits: list[str]
    only: list[str]
    is_feature: bool = False
    needs: list[str] = field(default_factory=list)
    register_rows: int = 1
    header: Path | None = None  # set for the feature of an outside module
    probe: str = ""

    @property
    def base(self) -> str:
        return self.parent if self.is_feature else self.name

    @property
    def probe_source(self) -> str:
        """A C file that compiles only where this ISA's kernels can."""
        lines = self.probe.splitlines()
        includes = [line for line in lines if line.startswith("#include")]
        statements = [line for line in lines if line not in includes]
        return "\n".join([*includes, "void probe(void);", "void probe(void) {", *statements, "}"])

    def has_family(self, family: str) -> bool:
        """Whether the variant lines that name no ISA apply. A feature must ask for a family."""
        return family in self.only or not (self.only or self.is_feature)

    def template_values(self) -> dict[str, object]:
        names: dict[str, object] = {"isa": self.name, "base_isa": self.base}
        values = names | {"lanes": self.lanes, "registers": self.registers}
        values["register_rows"] = self.register_rows
        return values | {trait: trait in self.traits for trait in TRAITS}


def load_isas(path: Path) -> list[Isa]:
    isas: dict[str, Isa] = {}
    for name, table in Table.load(path).children().items():
        load = _load_feature if "base" in table.values else _load_base
        isas[name] = _checked(load(name, table, isas), table)
    return list(isas.values())


def add_outside_features(builtin: list[Isa], templates: Path) -> list[Isa]:
    """Kiln's ISAs, and the features of the isa.toml in an outside folder of families."""
    isas = {isa.name: isa for isa in builtin}
    path = templates / "isa.toml"
    for name, table in Table.load(path).children().items() if path.is_file() else []:
        if "base" not in table.values or (name in isas and not isas[name].is_feature):
            table.fail("an outside module adds only features: give it a new name, and a base")
        feature = _checked(_load_feature(name, table, isas), table)
        if _uses_cpuinfo(feature.detect) or "fallback" in table.values:
            table.fail("an outside module has no cpuinfo: give only detect, with kiln/detect.h")
        header = templates / "simd" / f"{name}.h"
        if not header.is_file():
            table.fail(f"its vector header, {header}, does not exist")
        # The module's own meaning of a name holds, even once Kiln has a feature of that name.
        isas.pop(name, None)
        isas[name] = replace(feature, header=header)
    return list(isas.values())


def _load_base(name: str, table: Table, earlier: dict[str, Isa]) -> Isa:
    table.allow("parent", "target", "base", "probe", "core", *_SHARED_KEYS)
    parent = table.get("parent", str, None if earlier else "")
    if earlier:
        table.check_known("parent ISA", [parent], _bases(earlier))
    rank = table.get("rank", int, earlier[parent].rank + RANK_STEP if earlier else 0)
    if earlier and rank <= earlier[parent].rank:
        table.fail(f"rank is {rank}; it must be above that of {parent}, {earlier[parent].rank}")
    return Isa(
        name=name,
        parent=parent,
        target=table.get("target", str, "1"),
        flags=table.get_list("flags", str),
        detect=table.get("detect", str, "true"),
        fallback=table.get("fallback", str, "true"),
        rank=rank,
        lanes=table.get("lanes", int),
        registers=table.get("registers", int),
        traits=table.get_list("traits", str),
        only=table.get_list("only", str),
        probe=table.get("probe", str, ""),
    )


def _load_feature(name: str, table: Table, earlier: dict[str, Isa]) -> Isa:
    table.allow("base", "needs", "probe", "core", "register_rows", *_SHARED_KEYS)
    table.check_known("base ISA", [table.get("base", str)], _bases(earlier))
    base = earlier[table.get("base", str)]
    # A ceiling that admits this feature must admit what it needs.
    levels = [base.name]
    while parent := earlier[levels[-1]].parent:
        levels.append(parent)
    needs = table.get_list("needs", str)
    usable = [isa.name for isa in earlier.values() if isa.is_feature and isa.base in levels]
    table.check_known(f"feature of {base.name} or below", needs, (n for n in usable if n != name))
    inherited = [base, *(earlier[need] for need in needs)]

    def gathered(key: str) -> list[str]:
        items = [item for isa in inherited for item in getattr(isa, key)]
        return list(dict.fromkeys(items + table.get_list(key, str)))

    traits = gathered("traits")
    dropped = [trait[1:] for trait in traits if trait.startswith("-")]
    table.check_known("inherited trait", dropped, (t for isa in inherited for t in isa.traits))
    detect = table.get("detect", str)
    return Isa(
        name=name,
        parent=base.name,
        target=base.target,
        flags=gathered("flags"),
        detect=detect,
        fallback=table.get("fallback", str, "false" if _uses_cpuinfo(detect) else detect),
        rank=table.get("rank", int),
        lanes=table.get("lanes", int, base.lanes),
        registers=table.get("registers", int, base.registers),
        traits=[trait for trait in traits if trait.removeprefix("-") not in dropped],
        only=table.get_list("only", str),
        is_feature=True,
        needs=needs,
        probe=table.get("probe", str, ""),
        register_rows=table.get("register_rows", int, 1),
    )


def _checked(isa: Isa, table: Table) -> Isa:
    table.check_known("trait", isa.traits, TRAITS)
    if isa.lanes not in (1, 2, 4, 8, 16):
        table.fail(f"lanes is {isa.lanes}; it must be a power of two up to 16")
    if isa.rank < 0:
        table.fail(f"rank is {isa.rank}; it must not be negative")
    if len(isa.name) > MAX_NAME:
        table.fail(f"the name is longer than the limit of {MAX_NAME} characters")
    return isa


def _bases(isas: dict[str, Isa]) -> list[str]:
    return [name for name, isa in isas.items() if not isa.is_feature]


def _uses_cpuinfo(test: str) -> bool:
    return "cpuinfo_" in test
