"""The faults of faults/*.toml, which are planted one at a time.

Each is [name, old text, new text]; the old text must occur exactly once in the files that its
heading matches. `test` is the program that must then fail, with a GoogleTest filter that spares the
time of unrelated tests.
"""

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
    for path in sorted(Path(__file__).parent.glob("faults/*.toml"))
    for file, entry in tomllib.loads(path.read_text()).items()
    for fault in entry["faults"]
]
