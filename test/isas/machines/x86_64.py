"""Linux on x86-64: this CPU, models of what it lacks, and older CPUs under qemu."""

from .machine import BRIEF, CPU_FLAGS, DOTS, HAS_AVX512, LAYERS, Machine

_AMX_TESTS = tuple(f"test/amx_{name}_test" for name in ("model", "guest", "products"))


def _model(name, suffix, *arguments, **more):
    return Machine(
        f"test/{name}_model", "modelled", "x86-64", "", *arguments, suffix=suffix, **more
    )


def machines():
    best = "avx512" if HAS_AVX512 else "avx2"
    if "avx_vnni" not in CPU_FLAGS or (HAS_AVX512 and "avx512_vnni" not in CPU_FLAGS):
        more = {"brief": True, "programs": DOTS, "models": "avxvnni avx512vnni"}
        yield _model("vnni", "_with_vnni", best, "avx2", **more)
    isas = "scalar sse2 ssse3 avx2" + " avx512" * HAS_AVX512
    programs = "^$" * BRIEF  # the everyday suite runs them all
    yield Machine("this CPU", "native", "x86-64", "", best, isas, isas, programs=programs)
    on_tiles = {"brief": True, "models": "amx", "others": _AMX_TESTS}
    if not HAS_AVX512:
        programs = f"{LAYERS}|mixed" * BRIEF
        yield _model("avx512", "_modelled", *["avx512"] * 3, programs=programs, others=_AMX_TESTS)
    else:
        model = ("amx", "_with_amx") if "avx512_vnni" in CPU_FLAGS else ("avx512", "_modelled")
        yield _model(
            *model, "avx512", "", programs="conv|matmul|attention|mixed|quantised", **on_tiles
        )

    def emulated(cpu, *arguments, prefix="", **more):
        more["variants"] = not BRIEF  # this CPU has checked them
        launcher = f"{prefix} qemu-x86_64 -cpu {cpu}"
        return Machine(cpu, "emulated", "x86-64", launcher, *arguments, brief=True, **more)

    # These show that no newer instruction is used. Operators are the same code on all of them.
    yield emulated("qemu64", "sse2", "sse2", "sse2", programs=LAYERS)
    yield emulated("core2duo", "ssse3", "ssse3")
    yield emulated("SandyBridge", "ssse3", "")
    yield emulated("Haswell", "avx2", "avx2", prefix="env KILN_READABLE_GUARDS=1", programs="mixed")
    yield emulated("max,-xsave", "ssse3", "")  # it reports AVX2, but the OS saves no such registers
