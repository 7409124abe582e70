"""The faults of faults.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Fault:
    file: str
    test: str
    name: str
    old: str
    new: str

    def __str__(self):
        return f"{self.file}: {self.name}"

    def place(self, tree=ROOT):
        """The file that holds the old text; None unless it occurs exactly once."""
        places = [p for p in tree.glob(self.file) for _ in range(p.read_text().count(self.old))]
        return places[0] if len(places) == 1 else None


FAULTS = [
    Fault(file, entry["test"], *fault)
    for file, entry in tomllib.loads(Path(__file__).with_name("faults.toml").read_text()).items()
    for fault in entry["faults"]
]
