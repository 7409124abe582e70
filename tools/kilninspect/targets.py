"""How to compile and read each architecture's assembly, and what its arithmetic can reach."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Peak:
    """Instructions that do nothing but multiply and add one type."""

    type: str
    flag: str  # an ISA has them if its compiler flags hold this
    instructions: str


@dataclass(frozen=True)
class Architecture:
    triple: str
    macro: str  # that the `target` of its ISAs tests
    platform: str  # its name in scripts/test isas
    comment: str
    # Patterns that are searched for in an instruction.
    jump: str  # never falls through
    branch: str
    stack: str
    memory: str
    vector: str
    # Those that multiply, with the products that each makes for every 32 bits of its result.
    float_products: dict[str, int]
    integer_products: dict[str, int]
    widths: dict[str, int]  # the first match gives those bits; with none, it is the ISA's vector
    peaks: list[Peak]
    features: tuple[str, ...] = ()  # that let LLVM read the instructions of any ISA
    compilers: tuple[str, ...] = ("gcc", "clang")
    state: str = ""  # a directive that its instructions assume

    def compiler(self, name: str) -> list[str]:
        if name == "gcc":
            return [f"{self.triple}-gcc"]
        return ["clang-19" if name == "clang" else name, f"--target={self.triple}"]


def _x86_peaks(flag: str, r: str, vnni_flag: str, prefix: str) -> list[Peak]:
    operands = f"%{r}0, %{r}1, %{r}2"
    words = f"vpmaddwd {operands}; vpaddd {operands}"
    return [
        Peak("f32", flag, f"vfmadd231ps {operands}"),
        Peak("i16", flag, words),
        Peak("i8", flag, f"vpmaddubsw {operands}; {words}"),
        Peak("i4", flag, f"vpmaddubsw {operands}; vpaddw {operands}"),  # their sums fit in 16 bits
        Peak("i16", vnni_flag, f"{prefix}vpdpwssd {operands}"),
        *(Peak(each, vnni_flag, f"{prefix}vpdpbusd {operands}") for each in ("i8", "i4")),
    ]


X86_64 = Architecture(
    triple="x86_64-linux-gnu",
    macro="__x86_64__",
    platform="x86-64",
    comment="#",
    jump=r"^(jmp|ret|ud2)",
    branch=r"^j",
    stack=r"^(?!lea|prefetch).*\(%FRAME[,)]",
    memory=r"^(?!lea|prefetch|nop).*\((?!%rip)",
    vector=r"%([xyz]mm|k\d)",
    float_products={r"^(vfn?m(add|sub)|v?mul[ps]s)": 1, r"^vdpbf16": 2},
    integer_products={r"vpdpb|pmaddubsw": 4, r"vpdpw|pmaddwd": 2, r"pmulld|^imull": 1},
    widths={r"^(\w+ss|imull) ": 32, "%zmm": 512, "%ymm": 256, "%xmm": 128},
    peaks=[
        Peak("f32", "", "mulss %xmm0, %xmm1; addss %xmm0, %xmm1"),
        Peak("i16", "", "imull %eax, %ebx; addl %eax, %ecx"),
        Peak("f32", "sse", "mulps %xmm0, %xmm1; addps %xmm0, %xmm1"),
        Peak("i16", "sse", "pmaddwd %xmm0, %xmm1; paddd %xmm0, %xmm1"),
        *_x86_peaks("avx2", "ymm", "avxvnni", "{vex} "),
        *_x86_peaks("avx512", "zmm", "avx512vnni", ""),
        Peak("bf16", "avx512bf16", "vdpbf16ps %zmm0, %zmm1, %zmm2"),
    ],
)
AARCH64 = Architecture(
    triple="aarch64-linux-gnu",
    macro="__aarch64__",
    platform="aarch64",
    comment="//",
    jump=r"^(b |br |ret)",
    branch=r"^(b\b|b(eq|ne|cs|cc|hs|lo|mi|pl|hi|ls|ge|lt|gt|le)\b|[ct]bn?z)",
    stack=r"\[FRAME\b|^(ldr|str) [zp]\d",  # only a spill moves SVE's registers whole
    memory=r"^(ld|st)",
    vector=r"\b[qvdszp]\d",
    float_products={r"^(fml[as]|fmul|fmad|fmsb|fn?m(add|sub))\b": 1, "^bfdot": 2, "^bfmmla": 4},
    integer_products={
        r"^[su]+mmla": 8,
        r"^[su]+dot": 4,
        r"^([su]m(lal|ull)2?|mla|mad|mul) \w+\.8?h": 2,
        r"^([su]m(lal|ull)2?|mla|mad|mul) \w+\.4?s": 1,
    },
    widths={r"^\w+ s\d": 32, r"^\w+ v\d+\.2s": 64, r"^\w+ v\d": 128},
    peaks=[
        Peak("f32", "", "fmla v0.4s, v1.4s, v2.4s"),
        Peak("i16", "", "smlal v0.4s, v1.4h, v2.4h"),
        Peak("i8", "", "smull v0.8h, v1.8b, v2.8b; sadalp v3.4s, v0.8h"),
        Peak("i8", "+dotprod", "sdot v0.4s, v1.16b, v2.16b"),
        Peak("i8", "+i8mm", "smmla v0.4s, v1.16b, v2.16b"),
        Peak("bf16", "+bf16", "bfmmla v0.4s, v1.8h, v2.8h"),
        Peak("f32", "+sve", "fmla z0.s, p0/m, z1.s, z2.s"),
        Peak("i8", "+sve", "sdot z0.s, z1.b, z2.b"),
    ],
    features=("+all",),
)
ARMV7 = Architecture(
    triple="arm-linux-gnueabihf",
    macro="__arm__",
    platform="armv7",
    comment="@",
    jump=r"^(b|bx)\b|^pop\b.*pc",
    branch=r"^(b|cbn?z)",
    stack=r"\[FRAME\b",
    memory=r"^v(ld|st)(\d|r )|^(ld|st)r(s?[bh]|d)?[ .]",  # but none that has a condition
    vector=r"\b[qds]\d",
    float_products={r"^(vml[as]|vmul)\.f32": 1},
    integer_products={r"^vm(lal|ull)\.[su]8|^vm(la|ul)\.i16": 2, r"^vm(lal|ull|la|ul)\.[sui]": 1},
    widths={r"^\S+ s\d": 32, r"^\S+ d\d": 64},
    peaks=[
        Peak("f32", "", "vmla.f32 q0, q1, q2"),
        Peak("i16", "", "vmlal.s16 q0, d2, d4"),
        Peak("i8", "", "vmull.s8 q0, d2, d4; vpadal.s16 q3, q0"),
    ],
    features=("+neon",),
    state=".thumb",
)
RISCV64 = Architecture(
    triple="riscv64-linux-gnu",
    macro="__riscv",
    platform="riscv64",
    comment="#",
    jump=r"^(j|jr|ret|tail)\b",
    branch=r"^(b|j )",
    stack=r"\(FRAME\)|^v[ls]\dr",  # only a spill moves whole registers, whatever their length
    memory=r"\(\w+\)$|\(\w+\),",
    vector=r"\bv\d",
    float_products={r"^vf(n?m(acc|add|sac|sub)|mul)\.|^f(n?m(add|sub)|mul)\.s": 1},
    integer_products={r"^v(w?macc|madd|w?mul)(u|su|us)?\.": 1},
    widths={r"^f": 32},
    peaks=[
        Peak("f32", "", "vsetvli a0, zero, e32, m1, ta, ma; vfmacc.vf v1, fa0, v2"),
        Peak("i16", "", "vsetvli a0, zero, e16, mf2, ta, ma; vwmacc.vx v1, a0, v2"),
        Peak("i16", "", "vsetvli a0, zero, e16, m1, ta, ma; vwmacc.vx v2, a0, v4"),
    ],
    features=("+v",),
    compilers=("clang",),  # gcc 12 has no vector intrinsics
)
ARCHITECTURES = (X86_64, AARCH64, ARMV7, RISCV64)


def frame_registers(function: str) -> str:
    """A pattern for the registers that address this function's stack frame."""
    pointers = {"rbp": r"movq\s+%rsp, %rbp", "x29": r"(mov|add)\s+x29, sp"}
    used = [name for name, setup in pointers.items() if re.search(setup, function)]
    return f"({'|'.join(['r?sp', *used])})"
