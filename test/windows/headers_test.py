"""The public headers hold nothing that MSVC rejects. It is not at hand, so clang stands in."""

import re

import pytest
from outside import ROOT, run

FOLDERS = [ROOT / "include", ROOT / "src/gen/include"]
ADAPTERS = {"openmp.h", "pthreadpool.h"}  # they include another library's header
GNU_WORDS = re.compile(
    r"\b(?:__attribute__|__builtin_\w+|__asm__|__typeof__|__restrict__|_Atomic|_Pragma)"
)
CLANG = [
    "clang-19",
    "--target=x86_64-pc-windows-msvc",
    "-ffreestanding",
    *(f"-I{each}" for each in FOLDERS),
]


def gnu_words(source, *flags):
    """Those that MSVC would read in Kiln's headers. It has none of gcc's macros."""
    words, is_own = [], False
    for line in run(*CLANG, "-U__clang__", "-U__x86_64__", "-E", *flags, source).splitlines():
        if line.startswith("# "):
            is_own = "/kiln/" in line
        elif is_own:
            words += GNU_WORDS.findall(line)
    return words


@pytest.mark.parametrize("defined", ["KILN_STATIC", "KILN_DLL"])
@pytest.mark.parametrize("language", ["-xc -std=c11", "-xc++ -std=c++14"])
def test_they_are_standard_c_and_cxx(language, defined, tmp_path):
    headers = {each.name for folder in FOLDERS for each in folder.glob("kiln/*.h")} - ADAPTERS
    source = tmp_path / "all.c"
    source.write_text("".join(f"#include <kiln/{name}>\n" for name in sorted(headers)))
    flags = [*language.split(), f"-D{defined}"]
    run(*CLANG, *flags, "-fsyntax-only", "-Wall", "-pedantic-errors", "-Wvla", "-Werror", source)
    assert gnu_words(source, *flags) == []


def test_the_search_finds_what_only_gcc_and_clang_take(tmp_path):
    (tmp_path / "other.c").write_text("#include <kiln/base.h>\n")
    assert "__attribute__" in gnu_words(tmp_path / "other.c", "-U_WIN32")
