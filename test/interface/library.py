"""The everyday build as a shared library, with the types of its public headers, through cffi."""

import re
import subprocess
from pathlib import Path

import cffi

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
SHARED = BUILD / "libkiln_whole.so"
HEADERS = ["kiln/kiln.h", "kiln/harness.h", "kiln/cli.h", "kiln/annex.h"]


def output_of(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options)
    return result.stdout


def declarations():
    """What Kiln's own headers declare, without the system's and without inline functions."""
    source = "".join(f"#include <{header}>\n" for header in HEADERS)
    flags = ["-Iinclude", "-Isrc/gen/include", "-D__attribute__(x)="]
    pieces = re.split(
        r"(?m)^# \d+ (.*)\n", output_of("cc", "-E", *flags, "-", input=source, cwd=ROOT)
    )
    files = zip(pieces[1::2], pieces[2::2], strict=True)
    text = "".join(piece for file, piece in files if "include/kiln/" in file)
    return re.sub(r"(?ms)^static inline .*?^}", "", text)


def load():
    archive = ["-Wl,--whole-archive", BUILD / "libkiln.a", "-Wl,--no-whole-archive"]
    output_of("cc", "-shared", "-o", SHARED, *archive, "-lcpuinfo", "-lm")
    ffi = cffi.FFI()
    ffi.cdef(declarations())
    return ffi, ffi.dlopen(str(SHARED))
