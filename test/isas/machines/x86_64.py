"""Linux on x86-64: this CPU, models of what it lacks, and older CPUs under qemu."""

from pathlib import Path

from .machine import BRIEF, DOTS, LAYERS, Machine


def machines():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    has_avx512 = {"avx512f", "avx512vl", "avx512bw", "avx512dq"} <= flags
    best = "avx512" if has_avx512 else "avx2"
    if "avx_vnni" not in flags or (has_avx512 and "avx512_vnni" not in flags):
        more = {"brief": True, "programs": DOTS, "models": "avxvnni avx512vnni"}
        yield Machine("test/vnni_model", "modelled", "x86-64", "", best, "avx2", **more)
    isas = "scalar sse2 ssse3 avx2" + " avx512" * has_avx512
    programs = "^$" * BRIEF  # the everyday suite runs them all
    yield Machine("this CPU", "native", "x86-64", "", best, isas, isas, programs=programs)
    if not has_avx512:
        only = ("avx512",) * 3
        programs = f"{LAYERS}|mixed" * BRIEF
        yield Machine("test/avx512_model", "modelled", "x86-64", "", *only, programs=programs)

    def emulated(cpu, *arguments, prefix="", **more):
        launcher = f"{prefix} qemu-x86_64 -cpu {cpu}"
        return Machine(cpu, "emulated", "x86-64", launcher, *arguments, brief=True, **more)

    # These show that no newer instruction is used. Operators are the same code on all of them.
    yield emulated("qemu64", "sse2", "sse2", "sse2", programs=LAYERS)
    yield emulated("core2duo", "ssse3", "ssse3")
    yield emulated("SandyBridge", "ssse3", "")
    yield emulated("Haswell", "avx2", "avx2", prefix="env KILN_READABLE_GUARDS=1", programs="mixed")
    yield emulated("max,-xsave", "ssse3", "")  # it reports AVX2, but the OS saves no such registers
