"""AArch64 and armv7 under qemu."""

from dataclasses import replace
from functools import partial

from .machine import BRIEF, DOTS, LAYERS, SPARSE, Machine

_AARCH64 = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
_ARMV7 = f"qemu-arm -L /usr/arm-linux-gnueabihf{SPARSE}"

_FEATURES = {"neondot": set(), "i8mm": {"neondot"}, "neonbf16": set()}  # and what each needs
# Each operator must get the kernel of the first of these ISAs that is in use.
_PREFERENCES = {
    "u8_gemm": "i8mm scalar",
    "i8_gemm": "i8mm neondot scalar",
    "i16_gemm": "neonfma",
    "i4_gemm_i8": "i8mm neondot neonfma",
    "i8_dwconv_3s1": "neondot neonfma",
    "bf16_gemm": "neonbf16 scalar",
    "f32_to_bf16": "neonbf16 neonfma",
    "f32_gemm": "neonfma",
}


def _dispatch_faults(has, machine, info_of):
    """On a CPU that has these features: as it is, and with each feature in KILN_DISABLE."""
    for disabled in "", *_FEATURES:
        info = info_of(replace(machine, launcher=f"{machine.launcher} -E KILN_DISABLE={disabled}"))
        used = {name for name in has if disabled not in {name, *_FEATURES[name]}}
        for state, expected in ("found", has), ("in_use", used):
            names = {feature["name"] for feature in info["features"] if feature[state]}
            if names != expected:
                yield f"with KILN_DISABLE={disabled}, {state} is {names}, not {expected}"
        chosen = {
            row["operator"]: row["kernel"] for row in info["table"] if row["shapes"] == "general"
        }
        for operator, isas in _PREFERENCES.items():
            isa = next(isa for isa in isas.split() if isa in used or isa not in _FEATURES)
            if f"__{isa}_" not in chosen[operator]:
                yield f"with KILN_DISABLE={disabled}, {chosen[operator]} is chosen, not {isa}'s"


def _arm(target, qemu, cpu, isa, checks, **more):
    operators = isa if checks else ""
    return Machine(cpu, "emulated", target, f"{qemu} -cpu {cpu}", isa, checks, operators, **more)


def _aarch64(cpu, has, checks="", **more):
    faults = partial(_dispatch_faults, set(has))
    return _arm("aarch64", _AARCH64, cpu, "neonfma", checks, dispatch_faults=faults, **more)


def machines():
    yield _aarch64("cortex-a53", [], "neonfma", programs=f"{LAYERS}|{DOTS}|fused|mixed" * BRIEF)
    yield _aarch64("neoverse-n1", ["neondot"], brief=True, programs=DOTS)
    yield _aarch64("max,sve=off", _FEATURES, models="i8mm", brief=True, programs=DOTS)
    yield _aarch64("max,sve=off", _FEATURES, models="neonbf16", programs="mixed|fused")
    yield _arm("armv7", _ARMV7, "cortex-a9", "neon", "neon", programs="/layers_test" * BRIEF)
    scalar = "" if BRIEF else "scalar"
    yield _arm("armv7", _ARMV7, "cortex-a9,neon=off", "scalar", scalar, brief=True, programs=LAYERS)
