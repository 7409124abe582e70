"""How to compile and read each architecture's assembly."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    triple: str
    comment: str
    # Patterns that are searched for in an instruction.
    jump: str  # never falls through
    branch: str
    multiply_add: str
    stack: str
    vector: str
    mca_flags: tuple[str, ...] = ()  # that let llvm-mca read the instructions of any feature

    def compiler(self, name: str) -> list[str]:
        if name == "gcc":
            return [f"{self.triple}-gcc"]
        return ["clang-19" if name == "clang" else name, f"--target={self.triple}"]


X86_64 = Architecture(
    triple="x86_64-linux-gnu",
    comment="#",
    jump=r"^(jmp|ret|ud2)",
    branch=r"^j",
    multiply_add=r"^(vfn?m(add|sub)|v?mul[ps]s|({vex} )?v(pdp|dpbf)|v?pmadd)",
    stack=r"^(?!lea|prefetch).*\(%FRAME[,)]",
    vector=r"%([xyz]mm|k\d)",
)
AARCH64 = Architecture(
    triple="aarch64-linux-gnu",
    comment="//",
    jump=r"^(b |br |ret)",
    branch=r"^(b|[ct]bn?z)",
    multiply_add=r"^(fml[as]|fmul|fn?m(add|sub)|\w+(dot|mmla)|[su]mlal2?)\b",
    stack=r"\[FRAME\b",
    vector=r"\b[qvds]\d",
    mca_flags=("-mattr=+all",),
)
ARMV7 = Architecture(
    triple="arm-linux-gnueabihf",
    comment="@",
    jump=r"^(b|bx)\b|^pop\b.*pc",
    branch=r"^(b|cbn?z)",
    multiply_add=r"^(vml[as]|vmul)\.f32",
    stack=r"\[FRAME\b",
    vector=r"\b[qds]\d",
)


@dataclass(frozen=True)
class Target:
    architecture: Architecture
    cpu: str  # llvm-mca's model
    peak: str  # an instruction whose throughput is the CPU's peak


def target_of(base: str) -> Target | None:
    """A feature is read as its base level is."""
    return {
        "sse2": Target(X86_64, "nehalem", "mulps %xmm0, %xmm1"),
        "ssse3": Target(X86_64, "nehalem", "mulps %xmm0, %xmm1"),
        "avx2": Target(X86_64, "znver3", "vfmadd231ps %ymm0, %ymm1, %ymm2"),
        "avx512": Target(X86_64, "icelake-server", "vfmadd231ps %zmm0, %zmm1, %zmm2"),
        "neon": Target(ARMV7, "cortex-a57", "vmla.f32 q0, q1, q2"),
        "neonfma": Target(AARCH64, "neoverse-n1", "fmla v0.4s, v1.4s, v2.4s"),
        "scalar": Target(X86_64, "znver3", "mulss %xmm0, %xmm1"),
    }.get(base)


def frame_registers(function: str) -> str:
    """A pattern for the registers that address this function's stack frame."""
    pointers = {"rbp": r"movq\s+%rsp, %rbp", "x29": r"(mov|add)\s+x29, sp"}
    used = [name for name, setup in pointers.items() if re.search(setup, function)]
    return f"({'|'.join(['r?sp', *used])})"
