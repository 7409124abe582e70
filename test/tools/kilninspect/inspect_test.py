"""scripts/inspect finds loops and spills, and the tests of the vector layer leave nothing out."""

import re
import shutil
from pathlib import Path

import pytest

from kilninspect.estimates import Core
from kilninspect.kernels import Kernel, generated_kernels, product_type
from kilninspect.limits import Limits, Miss
from kilninspect.loops import inner_loops
from kilninspect.targets import AARCH64, X86_64

ROOT = Path(__file__).parents[3]


def summary(assembly, architecture):
    return [
        (len(loop.instructions), loop.multiply_adds, loop.vector_stack, loop.integer_stack)
        for loop in inner_loops(assembly, architecture)
    ]


def test_counts_only_the_inner_loop_with_its_side_branch():
    assembly = """
kernel:  // @kernel
.Louter:
    ldr q9, [sp, #32]
.Linner:
    fmla v0.4s, v1.4s, v2.s[0]
    cbz x3, .Laside
.Lback:
    ldr x4, [sp, #8]
    b.ne .Linner
    b.lo .Louter
    ret
.Laside:
    str q0, [sp, #16]
    b .Lback
    .size kernel, .-kernel
"""
    assert summary(assembly, AARCH64) == [(6, 1, 1, 1)]


def test_a_loop_of_prefetches_does_not_hide_the_loop_around_it():
    inner = ".L2:\n prefetcht0 (%rax)\n jne .L2"
    assembly = f"kernel:\n.L1:\n{inner}\n mulps 16(%rsp), %xmm0\n jne .L1\n ret\n .size kernel"
    assert summary(assembly, X86_64) == [(4, 1, 1, 0)]


def test_rbp_is_the_stack_only_where_it_is_the_frame_pointer():
    loop = ".L2:\n vfmadd231ps -64(%rbp), %zmm1, %zmm0\n jne .L2\n ret\n .size kernel"
    assert summary(f"kernel:\n{loop}", X86_64) == [(2, 1, 0, 0)]
    assert summary(f"kernel:\n movq %rsp, %rbp\n{loop}", X86_64) == [(2, 1, 1, 0)]


def test_every_primitive_has_a_test():
    def primitives(path):
        return set(re.findall(r"\b(v(?:f32|mask|quad|tail)_\w+)\(", (ROOT / path).read_text()))

    defined = primitives("include/kiln/simd/common.h")
    assert "vf32_fma" in defined
    assert not defined - primitives("test/simd/primitives.c")


def share_of(isa, instructions, type_name):
    found = next(k.isa for k in generated_kernels(ROOT / "src/gen") if k.isa.name == isa)
    back = "jne" if found.architecture is X86_64 else "b.ne"
    assembly = "\n".join(["kernel:", ".L1:", *instructions, f"{back} .L1", "ret", ".size kernel"])
    (loop,) = inner_loops(assembly, found.architecture)
    core = Core(found.core, found, found.architecture)
    return core.against_arithmetic([(loop, type_name)])[0].share


@pytest.mark.skipif(not shutil.which("llvm-mca-19"), reason="scripts/inspect installs llvm-mca")
@pytest.mark.parametrize(
    ("isa", "instruction", "type_name", "share"),
    [
        ("neondot", "sdot v{}.4s, v30.16b, v31.16b", "i8", 1),
        ("neondot", "smlal v{}.4s, v30.4h, v31.4h", "i8", 1 / 8),
        ("i8mm", "sdot v{}.4s, v30.16b, v31.16b", "i8", 1 / 2),
        ("neonbf16", "fmla v{}.4s, v30.4s, v31.4s", "bf16", 1 / 4),
        ("avx512vnni", "vpdpbusd %zmm30, %zmm31, %zmm{}", "i8", 1),
        ("avx512vnni", "vpdpwssd %ymm30, %ymm31, %ymm{}", "i8", 1 / 4),
    ],
)
def test_a_weak_instruction_gets_its_share_of_the_types_peak(isa, instruction, type_name, share):
    instructions = [instruction.format(register) for register in range(24)]
    assert share_of(isa, instructions, type_name) == pytest.approx(share, rel=0.05)


@pytest.mark.skipif(not shutil.which("llvm-mca-19"), reason="scripts/inspect installs llvm-mca")
def test_risc_v_moves_take_the_length_that_their_loop_sets():
    isa = next(k.isa for k in generated_kernels(ROOT / "src/gen") if k.isa.name == "rvv")
    body = "vsetivli zero, 4, e32, m1, ta, ma\nvle32.v v8, (a0)\nvse32.v v8, (a1)\nbnez a2, .L1"
    assembly = f"kernel:\nvsetvli a3, zero, e32, m8, ta, ma\n.L1:\n{body}\nret\n.size kernel"
    loops = list(inner_loops(assembly, isa.architecture))
    (estimate,) = Core(isa.core, isa, isa.architecture).against_memory(loops)
    assert 0.3 < estimate.share <= 1


def test_a_kernel_is_judged_by_the_type_that_it_multiplies_in():
    operations = [
        "f32_bf16_gemm",
        "bf16_gemm",
        "i4_gemm_f32",
        "i4_gemm_i8",
        "u8_gemm_small",
        "i16_gemm",
    ]
    types = [product_type(f"{operation}__avx2_1") for operation in operations]
    assert types == ["f32", "bf16", "f32", "i4", "i8", "i16"]


@pytest.mark.parametrize(
    ("name", "share", "spills", "verdict"),
    [
        ("a_gemm__x", 0.9, 0, "met"),
        ("a_gemm__x", 0.89, 0, "failed"),
        ("a_gemm__x", 1, 1, "failed"),
        ("slow_gemm__x", 0.5, 2, "excused"),
        ("slow_gemm__x", 0.49, 0, "failed"),
        ("slow_gemm__x", 0.95, 3, "failed"),
        ("pool__x", 0.1, 9, ""),
    ],
)
def test_a_known_miss_is_held_to_its_floor(name, share, spills, verdict):
    limits = Limits(90, ["*gemm*"], [], [], {}, [Miss(["slow_*"], "Why.", floor=50, spills=2)])
    assert limits.judge(Kernel(name, None, None, "", ["general"]), share, spills)[0] == verdict
