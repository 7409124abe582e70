"""AArch64 with SVE under qemu: its kernels run at 256 bits, and NEON's at any other length."""

from .machine import BRIEF, LAYERS, SPARSE, Machine, expecting

_NEON = {"f32_gemm": "neonfma", "i8_dwconv_3s1": "neondot", "i8_gemm": "i8mm"}
_SVE = _NEON | {"f32_gemm": "sve", "i8_dwconv_3s1": "sve"}


def _machine(bits, choices, **more):
    cpu = f"max,sve-default-vector-length={bits // 8}"
    # i8mm outranks SVE's int8 GEMM, which the operators would then never run.
    launcher = f"qemu-aarch64 -L /usr/aarch64-linux-gnu{SPARSE} -cpu {cpu} -E KILN_DISABLE=i8mm"
    more |= {"models": "sve", "dispatch_faults": expecting(choices)}
    return Machine(f"SVE, {bits} bits", "emulated", "aarch64", launcher, "neonfma", "", **more)


def machines():
    choices = {"": _SVE, "i8mm": _SVE | {"i8_gemm": "sve"}, "sve": _NEON}
    yield _machine(256, choices, brief=BRIEF, programs=f"{LAYERS}|fused" * BRIEF)
    for bits in 128, 384, 512:
        yield _machine(bits, {"": _NEON})
