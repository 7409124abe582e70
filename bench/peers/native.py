"""The jobs of jobs/*.cc, and the tensors that they work on."""

import ctypes
import functools
import math
import os
import weakref
from ctypes import c_char_p, c_double, c_size_t, c_void_p

import numpy as np
from numpy.typing import DTypeLike

from .race import BenchError, Entrant, Tensor

ALIGNMENT = 64


@functools.cache
def library() -> ctypes.CDLL:
    jobs = ctypes.CDLL(os.environ["KILN_PEER_JOBS"])
    jobs.job_time.argtypes = [c_void_p, c_size_t, c_double]
    jobs.job_time.restype = c_double
    jobs.job_note.restype = jobs.job_error.restype = c_char_p
    return jobs


def aligned(values: Tensor, dtype: DTypeLike = np.float32) -> Tensor:
    """A copy that starts on a cache line, with room after it for XNNPACK's over-reads."""
    size = values.size * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + size].view(dtype).reshape(values.shape)
    copy[...] = values
    return copy


def blank(shape: tuple[int, ...]) -> Tensor:
    """An output that fails its check wherever it is left unwritten."""
    return aligned(np.broadcast_to(np.float32(math.nan), shape))


class Refused(BenchError):
    """A library does not take this work in this setting."""


class Record(ctypes.Structure):
    """A struct of job.h, which keeps the tensors that it points to alive."""

    def __init__(self, *fields: Tensor | float | tuple[int, ...]) -> None:
        super().__init__(*(f.ctypes.data if isinstance(f, np.ndarray) else f for f in fields))
        self.tensors = fields


Argument = Record | Tensor | int | str


def _to_c(argument: Argument) -> object:
    if isinstance(argument, Record):
        return ctypes.byref(argument)
    if isinstance(argument, np.ndarray):
        return c_void_p(argument.ctypes.data)
    return argument.encode() if isinstance(argument, str) else c_size_t(argument)


class Job:
    """What the C function `<name>_job` makes of the arguments."""

    def __init__(self, name: str, *arguments: Argument) -> None:
        create = library()[f"{name}_job"]
        create.restype = c_void_p
        self._arguments = arguments
        self._handle = c_void_p(create(*map(_to_c, arguments)))
        if not self._handle:
            raise Refused(f"{name}: {library().job_error().decode()}")
        weakref.finalize(self, library().job_destroy, self._handle)
        self.note: str = library().job_note(self._handle).decode()

    def time_slice(self, calls: int, seconds: float) -> float:
        return float(library().job_time(self._handle, calls, seconds))

    def enter(self, competitor: str, output: Tensor, setting: str = "") -> Entrant:
        def fetch() -> Tensor:
            library().job_fetch(self._handle)
            return output

        return Entrant(competitor, self.time_slice, fetch, setting or self.note)
