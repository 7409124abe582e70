"""What scripts/test isas knows of a CPU."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BRIEF = "KILN_TEST_BRIEF" in os.environ
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
HAS_AVX512 = {"avx512f", "avx512vl", "avx512bw", "avx512dq"} <= CPU_FLAGS
LAYERS = "layers_test|i8_conv_test"  # which are quick, and reach into most families
# For qemu, where it is slowest: `kiln check` then takes every third size.
SPARSE = " -E KILN_SMALL_SAMPLES=sparse" * BRIEF
DOTS = "i8_conv_test|quantised"


@dataclass(frozen=True)
class Machine:
    name: str
    how: str  # native, emulated or modelled
    target: str
    launcher: str
    chooses: str  # the base level that dispatch must pick
    checks: str  # the base levels whose kernels and primitives are checked here
    operators: str = ""  # those under which the operator tests run too
    brief: bool = False  # leaves the tests that take no ISA ceiling to another machine
    programs: str = ""  # the operator tests to run, as a regular expression
    others: tuple[str, ...] = ()  # more test programs, of which no test may be skipped
    suffix: str = ""  # of a model's programs, which lie in the folder that `name` is
    variants: bool = True  # False leaves `kiln check` to another machine
    features: str = "any"  # of its base level that dispatch must find: all, none or any
    models: str = ""  # if it exists for some features alone, those
    # Yields what is wrong with dispatch, given this machine and a way to get any one's `kiln info`.
    dispatch_faults: Callable = lambda machine, info_of: ()

    @property
    def build(self):
        return ROOT / "build" / ("release" if self.target == "x86-64" else self.target)

    def program(self, path):
        """Where the build puts `path`, given as for an ordinary build."""
        if self.suffix:
            return f"{self.name}/{Path(path).name}{self.suffix}"
        return path + ".exe" * (self.target == "windows")


def expecting(choices):
    """`dispatch_faults` under qemu, from {KILN_DISABLE: {operation: ISA of its kernel}}."""

    def faults(machine, info_of):
        for disabled, isas in choices.items():
            launcher = f"{machine.launcher} -E KILN_DISABLE={disabled}"
            table = info_of(replace(machine, launcher=launcher))["table"]
            chosen = {row["operator"]: row["kernel"] for row in table if row["shapes"] == "general"}
            for operation, isa in isas.items():
                if f"__{isa}_" not in chosen[operation]:
                    yield f"with KILN_DISABLE={disabled}, {chosen[operation]} is not {isa}'s"

    return faults
