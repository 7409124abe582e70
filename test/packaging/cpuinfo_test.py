"""Kiln over a static cpuinfo, as upstream builds it by default.

Debian has none, so a stand-in has its traits: archives without -fPIC in a prefix of their own, and
a call from one into the other, clog. It fails to start, which Kiln survives.
"""

import re
import shlex
import shutil

import pytest
from library_test import CONSUMER, check_consumer, check_program, symbols
from outside import ROOT, TINY, UNOPTIMISED, build, run

CLOG = "int clog_of_the_stand_in(void) { return 0; }"
CPUINFO = """
int clog_of_the_stand_in(void);
char cpuinfo_isa[4096];
_Bool cpuinfo_initialize(void) { return cpuinfo_isa[0] + clog_of_the_stand_in(); }
"""


def make_stand_in(prefix, tool=""):
    """`tool` starts the names of a cross compiler's programs."""
    (prefix / "lib").mkdir(parents=True)
    (prefix / "include").mkdir()
    shutil.copy("/usr/include/cpuinfo.h", prefix / "include")
    used = set(
        re.findall(
            r"\* *CPUINFO_ABI (cpuinfo_get_\w+)\(", (prefix / "include/cpuinfo.h").read_text()
        )
    )
    others = [f"void* {name}(void) {{ return 0; }}" for name in used]
    for name, text in ("clog", CLOG), ("cpuinfo", "\n".join([CPUINFO, *others])):
        (prefix / f"{name}.c").write_text(text)
        run(f"{tool}gcc", "-fPIE", "-c", f"{name}.c", cwd=prefix)
        run(f"{tool}ar", "rcs", f"lib/lib{name}.a", f"{name}.o", cwd=prefix)
    return prefix


@pytest.fixture(scope="module")
def cpuinfo(tmp_path_factory):
    return make_stand_in(tmp_path_factory.mktemp("static cpuinfo"))


@pytest.mark.parametrize("shared", [False, True])
def test_programs_link_through_cmake_and_pkg_config(cpuinfo, shared, tmp_path):
    options = {"BUILD_TESTING": "OFF", "BUILD_SHARED_LIBS": shared, "CMAKE_PREFIX_PATH": cpuinfo}
    folder = build(ROOT, tmp_path / "build", **TINY, **UNOPTIMISED, **options)
    prefix = tmp_path / "prefix"
    run("cmake", "--install", folder, "--prefix", prefix)

    check_consumer(tmp_path / "consumer", HOW="find_package", CMAKE_PREFIX_PATH=prefix)
    search = next(prefix.rglob("pkgconfig"))
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "kiln", PKG_CONFIG_PATH=search))
    run("cc", CONSUMER / "main.c", *flags, "-o", tmp_path / "program")
    check_program(tmp_path / "program", LD_LIBRARY_PATH=search.parent)

    library = search.parent / "libkiln.so"
    for holder in [library] if shared else [tmp_path / "consumer/from_c", tmp_path / "program"]:
        assert "clog_of_the_stand_in" in symbols(holder)
    if shared:
        assert all(name.startswith("kiln_") for name in symbols("--dynamic", library))
