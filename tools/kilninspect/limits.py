"""What the estimates of default kernels must reach. test/isas/limits.toml explains the keys."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kilninspect.kernels import InspectError, Kernel


def _matches(kernel: Kernel, patterns: list[str]) -> bool:
    return any(fnmatchcase(kernel.name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Miss:
    kernels: list[str]
    reason: str
    floor: int = 0
    spills: int = 0


@dataclass(frozen=True)
class Limits:
    percent: int
    fast: list[str]
    unspilled: list[str]
    also_with_clang: list[str]
    unestimated: dict[str, str]
    miss: list[Miss]

    @staticmethod
    def load(path: Path) -> "Limits":
        try:
            values = tomllib.loads(path.read_text())
            return Limits(**values | {"miss": [Miss(**each) for each in values.get("miss", [])]})
        except (OSError, tomllib.TOMLDecodeError, TypeError) as error:
            raise InspectError(f"{path}: {error}") from None

    def applies_to(self, kernel: Kernel) -> bool:
        is_general = "general" in kernel.default_kinds
        return _matches(kernel, self.fast) or (is_general and _matches(kernel, self.unspilled))

    def wants_clang(self, kernel: Kernel) -> bool:
        return "general" in kernel.default_kinds and _matches(kernel, self.also_with_clang)

    def judge(self, kernel: Kernel, share: float, spills: int) -> tuple[str, str]:
        """The verdict, and the reason for it."""
        if not self.applies_to(kernel):
            return "", ""
        wanted = self.percent * _matches(kernel, self.fast)
        if 100 * share >= wanted and not spills:
            return "met", ""
        miss = next((miss for miss in self.miss if _matches(kernel, miss.kernels)), None)
        if miss is None:
            return "failed", f"it must reach {wanted}% with no spill" if wanted else "it spills"
        floor = miss.floor or wanted
        if 100 * share < floor or spills > miss.spills:
            return (
                "failed",
                f"even as a known miss it must reach {floor}% with {miss.spills} spills",
            )
        return "excused", f"{miss.reason} Floor: {floor}%."
