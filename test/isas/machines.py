"""The real, emulated and modelled CPUs that scripts/test isas runs on.

Each is checked on the features that dispatch finds there, or on those that it models.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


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
    features: str = "any"  # of its base level that dispatch must find: all, none or any
    models: str = ""  # if it exists for some features alone, those

    @property
    def build(self):
        return ROOT / "build" / ("release" if self.target == "x86-64" else self.target)

    def program(self, path):
        """Where the build puts `path`, given as for an ordinary build."""
        if self.name == "test/vnni_model":
            return f"{self.name}/{Path(path).name}_with_vnni"
        if self.how == "modelled":
            return f"test/avx512_model/{Path(path).name}_modelled"
        return path


_LAYERS = "layers_test|i8_conv_test"  # which are quick, and reach into most families
_DOTS = "i8_conv_test|quantised"


def _x86_64():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    has_avx512 = {"avx512f", "avx512vl", "avx512bw", "avx512dq"} <= flags
    best = "avx512" if has_avx512 else "avx2"
    if "avx_vnni" not in flags or (has_avx512 and "avx512_vnni" not in flags):
        more = {"brief": True, "programs": _DOTS, "models": "avxvnni avx512vnni"}
        yield Machine("test/vnni_model", "modelled", "x86-64", "", best, "avx2", **more)
    isas = "scalar sse2 ssse3 avx2" + " avx512" * has_avx512
    yield Machine("this CPU", "native", "x86-64", "", best, isas, isas)
    if not has_avx512:
        yield Machine("test/avx512_model", "modelled", "x86-64", "", "avx512", "avx512", "avx512")

    def emulated(cpu, *arguments, prefix="", **more):
        launcher = f"{prefix} qemu-x86_64 -cpu {cpu}"
        return Machine(cpu, "emulated", "x86-64", launcher, *arguments, brief=True, **more)

    # These show that no newer instruction is used. Operators are the same code on all of them.
    yield emulated("qemu64", "sse2", "sse2", "sse2", programs=_LAYERS)
    yield emulated("core2duo", "ssse3", "ssse3")
    yield emulated("SandyBridge", "ssse3", "")
    yield emulated("Haswell", "avx2", "avx2", prefix="env KILN_READABLE_GUARDS=1", programs="mixed")
    yield emulated("max,-xsave", "ssse3", "")  # it reports AVX2, but the OS saves no such registers


def _arm(target, qemu, cpu, isa, checks, **more):
    operators = isa if checks else ""
    return Machine(cpu, "emulated", target, f"{qemu} -cpu {cpu}", isa, checks, operators, **more)


_AARCH64 = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
_ARMV7 = "qemu-arm -L /usr/arm-linux-gnueabihf"

MACHINES = [
    *_x86_64(),
    _arm("aarch64", _AARCH64, "cortex-a53", "neonfma", "neonfma", features="none"),
    _arm("aarch64", _AARCH64, "max", "neonfma", "", brief=True, programs=_DOTS, features="all"),
    _arm("armv7", _ARMV7, "cortex-a9", "neon", "neon"),
    _arm("armv7", _ARMV7, "cortex-a9,neon=off", "scalar", "scalar", brief=True, programs=_LAYERS),
    Machine("Node", "emulated", "wasm32", "scripts/run-wasi", "wasmsimd", "scalar wasmsimd"),
]


def _shortened(machine):
    if machine.how == "native":
        return replace(machine, programs="^$")  # the everyday suite runs them all
    if machine.chooses == "scalar":
        return replace(machine, checks="", operators="")
    if machine.target == "aarch64":
        return machine
    return replace(machine, programs=machine.programs or f"{_LAYERS}|mixed")


if "KILN_TEST_BRIEF" in os.environ:
    MACHINES = [_shortened(machine) for machine in MACHINES]
