"""WebAssembly under Node."""

from .machine import BRIEF, Machine


def machines():
    isas = "wasmsimd" if BRIEF else "scalar wasmsimd"
    yield Machine("Node", "emulated", "wasm32", "scripts/run-wasi", "wasmsimd", isas, isas)
