"""WebAssembly under Node."""

from .machine import Machine


def machines():
    yield Machine("Node", "emulated", "wasm32", "scripts/run-wasi", "wasmsimd", "scalar wasmsimd")
