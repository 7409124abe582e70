"""scripts/inspect finds loops and spills, and the tests of the vector layer leave nothing out."""

import re
from pathlib import Path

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
