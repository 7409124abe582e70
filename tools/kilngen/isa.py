"""The instruction sets of isa.toml."""

from dataclasses import dataclass
from pathlib import Path

from kilngen.fields import Table

TRAITS = ("fused", "by_lane")


@dataclass(frozen=True)
class Isa:
    name: str
    parent: str
    target: str
    flags: list[str]
    detect: str
    fallback: str
    lanes: int
    registers: int
    traits: list[str]
    only: list[str]

    def template_values(self) -> dict[str, object]:
        values = {"isa": self.name, "lanes": self.lanes, "registers": self.registers}
        return values | {trait: trait in self.traits for trait in TRAITS}


def load_isas(path: Path) -> list[Isa]:
    isas: list[Isa] = []
    for name, table in Table.load(path).children().items():
        table.allow(*(field for field in Isa.__annotations__ if field != "name"))
        isa = Isa(
            name=name,
            parent=table.get("parent", str, None if isas else ""),
            target=table.get("target", str, "1"),
            flags=table.get_list("flags", str),
            detect=table.get("detect", str, "true"),
            fallback=table.get("fallback", str, "true"),
            lanes=table.get("lanes", int),
            registers=table.get("registers", int),
            traits=table.get_list("traits", str),
            only=table.get_list("only", str),
        )
        if isas:
            table.check_known("parent ISA", [isa.parent], (earlier.name for earlier in isas))
        table.check_known("trait", isa.traits, TRAITS)
        if isa.lanes not in (1, 2, 4, 8, 16):
            table.fail(f"lanes is {isa.lanes}; it must be a power of two up to 16")
        isas.append(isa)
    return isas
