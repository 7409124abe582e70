"""The most that this core can do: multiply-adds, and memcpy."""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import cffi
import numpy as np
from calls import ffi, kiln, succeed
from library import ROOT, output_of

from peers.native import aligned

_c = cffi.FFI()
_c.cdef("void* memcpy(void*, const void*, size_t);")
_c.cdef("typedef struct { const char* type; double (*run)(float*); } loop; extern loop peak[1];")
_libc = _c.dlopen(None)


def isa() -> str:
    table = ffi.new("const kiln_table**")
    succeed(kiln.kiln_table_default(table))
    return str(ffi.string(kiln.kiln_table_describe(table[0]).isa).decode())


@functools.cache
def arithmetic() -> Callable[[], Any]:
    """bench/peak.c's float loop for the ISA in use. A call returns the operations that it did."""
    flags = ["-O2", "-march=native", "-fno-tree-vectorize", "-fPIC", "-shared", "-Iinclude"]
    names = ["-DPEAK_NAME=peak", f'-DPEAK_HEADER="kiln/simd/{isa()}.h"']
    with tempfile.NamedTemporaryFile(suffix=".so", dir=ROOT / "build") as shared:
        output_of("cc", *flags, *names, "bench/peak.c", "-o", shared.name, cwd=ROOT)
        library = _c.dlopen(shared.name)
    values = _c.new("float[]", [0.5] * 64)
    return lambda: library.peak[0].run(values)


def copy(size: int) -> Callable[[], Any]:
    """Half a page lies between the two, since loads wait for stores to the same place in a page."""
    start = -(-size // 4096) * 4096 + 2048
    memory = aligned(np.ones(start + size, np.uint8), np.uint8)
    source, target = _c.from_buffer(memory), _c.from_buffer(memory[start:])
    return functools.partial(_libc.memcpy, target, source, size)
