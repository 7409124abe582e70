"""What the ISA checks did, as the JSON that scripts/bench report reads. See docs/report.md."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field

from machines import ROOT

from kilnbench.command import FOLDER, commit, write_whole
from kilninspect.kernels import ISAS, generated_kernels

PATH = FOLDER / "checks.json"
_HOW = {"native": "hardware", "emulated": "emulator", "modelled": "model"}


@dataclass
class Entry:
    """One ISA on one machine."""

    isa: str
    platform: str
    cpu: str
    how: str
    passed: list = field(default_factory=list)  # names of kernels
    failed: list = field(default_factory=list)
    faults: list = field(default_factory=list)  # failures that no one kernel accounts for
    operator_tests: int = 0


def entry_for(machine, isa):
    return Entry(isa, machine.target, machine.name, _HOW[machine.how])


def write(entries):
    by_base = sorted(ISAS, key=lambda isa: list(ISAS).index(ISAS[isa].get("base", isa)))
    variants = {isa: defaultdict(list) for isa in by_base}
    for kernel in generated_kernels(ROOT / "src/gen"):
        variants[kernel.isa.name][kernel.family].append(kernel.name)
    values = {"format_version": 1, "commit": commit(), "variants": variants}
    write_whole(PATH, json.dumps(values | {"entries": [*map(asdict, entries)]}))
