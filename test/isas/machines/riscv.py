"""RISC-V under qemu, without vectors and with vectors of each length."""

from .machine import BRIEF, SPARSE, Machine, expecting

_QEMU = f"qemu-riscv64 -L /usr/riscv64-linux-gnu{SPARSE} -cpu rv64"
# Lanes that an instruction may leave undefined are overwritten, as on some hardware.
_VECTORS = "v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
_PROGRAMS = "/layers_test|i8_conv_test" * BRIEF


def _all_from(isa):
    return dict.fromkeys(["f32_gemm", "i16_gemm", "i8_dwconv_3s1"], isa)


def _machine(name, options, isa, checks, widest, **more):
    faults = expecting({"": _all_from(widest), "rvv256": _all_from(isa)})
    more |= {"brief": BRIEF, "programs": _PROGRAMS, "dispatch_faults": faults}
    return Machine(name, "emulated", "riscv64", f"{_QEMU},{options}", isa, checks, checks, **more)


def _with_vectors(bits, checks, **more):
    widest = "rvv256" if bits >= 256 else "rvv"
    return _machine(f"V, {bits} bits", f"{_VECTORS},vlen={bits}", "rvv", checks, widest, **more)


def machines():
    yield _machine("no V", "v=false", "scalar", "" if BRIEF else "scalar", "scalar")
    yield _with_vectors(128, "rvv")
    yield _with_vectors(256, "")
    yield _with_vectors(512, "" if BRIEF else "rvv", variants=not BRIEF)
    yield _with_vectors(1024, "rvv", variants=not BRIEF)
