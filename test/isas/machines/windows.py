"""Windows under Wine, whose instructions run on this CPU. The library is a DLL there."""

from .machine import BRIEF, HAS_AVX512, Machine


def machines():
    best = "avx512" if HAS_AVX512 else "avx2"
    isas = best if BRIEF else "scalar sse2 ssse3 avx2" + " avx512" * HAS_AVX512
    others = ("test/check_test",)
    yield Machine("Wine", "native", "windows", "scripts/run-wine", best, isas, isas, others=others)
