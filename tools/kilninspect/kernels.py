"""The kernels of a generated folder, with their ISAs."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kilninspect.targets import ARCHITECTURES, X86_64, Architecture

ROOT = Path(__file__).resolve().parents[2]
ISAS = tomllib.loads((ROOT / "templates/isa.toml").read_text())


class InspectError(Exception):
    pass


@dataclass(frozen=True)
class Isa:
    name: str
    flags: list[str]
    lanes: int
    core: str  # llvm-mca's model, or nothing
    architecture: Architecture | None


@dataclass(frozen=True)
class Kernel:
    name: str
    isa: Isa
    source: Path
    parameters: str
    default_kinds: list[str]

    @property
    def family(self) -> str:
        return self.source.parent.name

    def whole_tiles(self, functions: set[str]) -> set[str]:
        """GEMMs name a function for each size of tile; the others take what is left over.

        One whose small weights were unpacked beforehand takes all but the last few rows.
        """
        size = dict(re.findall(r"(\w+)=(\w+)", self.parameters))
        for suffix in "_unpacked", f"_r{size.get('rows')}v{size.get('vectors')}":
            if whole := {name for name in functions if name.split(".")[0].endswith(suffix)}:
                return whole
        return functions


def is_bound_by_arithmetic(name: str) -> bool:
    """Of a kernel or a family. The others do little with each element that they move."""
    return bool(re.search("gemm|matmul|dwconv|attention", name))


def product_type(kernel: str) -> str:
    """What it multiplies in, whatever type its weights are stored in: f32, bf16, i16, i8 or i4."""
    first = "f32" if kernel.startswith("i4_gemm_f32") else kernel.partition("_")[0]
    return first.replace("u8", "i8") if first in ("bf16", "i16", "i8", "u8", "i4") else "f32"


def nearest_type(wanted: str, available: set[str]) -> str:
    """An ISA with no instruction for a type widens it."""
    wider = {"i4": "i8", "i8": "i16", "bf16": "f32"}
    while wanted not in available and wanted in wider:
        wanted = wider[wanted]
    return wanted


def _isa(folder: Path, name: str) -> Isa:
    """Its flags come from what the build reads, which has an outside module's features too."""
    settings = (folder / "kernels.cmake").read_text()
    values = dict(re.findall(rf'set\(kiln_{name}_(base|flags) "?(.*?)"?\)\n', settings))
    if len(values) < 2:
        raise InspectError(f"{folder}/kernels.cmake does not describe {name}; generate again")
    base = ISAS[values["base"]]
    own = ISAS.get(name, base)
    target = base.get("target", X86_64.macro)
    return Isa(
        name=name,
        flags=values["flags"].replace(";", " ").split(),
        lanes=own.get("lanes", base["lanes"]),
        core=own.get("core", ""),
        architecture=next((each for each in ARCHITECTURES if each.macro in target), None),
    )


def generated_kernels(folder: Path) -> list[Kernel]:
    row = r'\{\.name = "(\w+)",.*?\.parameters = "(.*?)",'
    row += r".*?(?:\.default_kinds =[^/]*// ([^\n]*)\s*)?\.function"
    kernels = []
    for source in sorted(folder.glob("*/*.c")):
        if rows := re.findall(row, source.read_text(), re.S):
            isa = _isa(folder, source.stem)
            kernels += [
                Kernel(name, isa, source, parameters, kinds.split(", ") if kinds else [])
                for name, parameters, kinds in rows
            ]
    return kernels
