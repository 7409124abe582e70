"""WebAssembly under Node."""

from .machine import BRIEF, LAYERS, Machine


def machines():
    isas = "wasmsimd" if BRIEF else "scalar wasmsimd"
    programs = f"{LAYERS}|fused_conv" * BRIEF
    yield Machine(
        "Node", "emulated", "wasm32", "scripts/run-wasi", "wasmsimd", isas, isas, programs=programs
    )
