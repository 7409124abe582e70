"""AArch64 and armv7 under qemu."""

from .machine import BRIEF, DOTS, LAYERS, Machine

_AARCH64 = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
_ARMV7 = "qemu-arm -L /usr/arm-linux-gnueabihf"


def _arm(target, qemu, cpu, isa, checks, **more):
    operators = isa if checks else ""
    return Machine(cpu, "emulated", target, f"{qemu} -cpu {cpu}", isa, checks, operators, **more)


def machines():
    yield _arm("aarch64", _AARCH64, "cortex-a53", "neonfma", "neonfma", features="none")
    yield _arm("aarch64", _AARCH64, "max", "neonfma", "", brief=True, programs=DOTS, features="all")
    yield _arm("armv7", _ARMV7, "cortex-a9", "neon", "neon", programs=f"{LAYERS}|mixed" * BRIEF)
    scalar = "" if BRIEF else "scalar"
    yield _arm("armv7", _ARMV7, "cortex-a9,neon=off", "scalar", scalar, brief=True, programs=LAYERS)
