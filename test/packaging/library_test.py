"""Each way in which an operator library gets Kiln."""

import json
import re
import shlex
from pathlib import Path

from outside import ROOT, TINY, UNOPTIMISED, build, configure, kernels_of, run

CONSUMER = Path(__file__).parent / "consumer"


def check_program(program, **environment):
    result, refusal, *linked = run(program, **environment).splitlines()
    assert result == "2 4 6"
    assert "f32_image, was left out of this build" in refusal
    everything = kernels_of(ROOT / "build/release/bin/kiln", "--family", TINY["KILN_FAMILIES"])
    isas = ["scalar", TINY["KILN_ISAS"]]
    assert linked == [kernel["name"] for kernel in everything if kernel["isa"] in isas]


def check_consumer(folder, **variables):
    build(CONSUMER, folder, CMAKE_EXPORT_COMPILE_COMMANDS="ON", **variables)
    check_program(folder / "from_c")
    check_program(folder / "from_cxx")
    commands = json.loads((folder / "compile_commands.json").read_text())
    own = [entry["command"] for entry in commands if "/from_c" in entry["command"]]
    assert len(own) == 2
    assert not any(re.search(r" -([fmODW]|std)", command) for command in own), "flags leaked"


def symbols(*arguments):
    return set(run("nm", "--defined-only", "--just-symbols", *arguments).split())


def test_find_package(prefix, tmp_path):
    check_consumer(tmp_path, HOW="find_package", CMAKE_PREFIX_PATH=prefix)


def test_pkg_config(prefix, tmp_path):
    search = next(prefix.rglob("pkgconfig"))
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "kiln", PKG_CONFIG_PATH=search))
    for compiler in ("cc", "c++"):
        run(compiler, CONSUMER / "main.c", *flags, "-o", tmp_path / compiler)
        check_program(tmp_path / compiler, LD_LIBRARY_PATH=search.parent)


def test_the_installed_command_runs_and_reports_what_was_left_out(prefix):
    assert json.loads(run(prefix / "bin/kiln", "check", "--json"))["passed"] > 0
    table = json.loads(run(prefix / "bin/kiln", "info", "--json"))["table"]
    assert {row["family"] for row in table if row["reason"] != "not built"} == {"f32_scale"}


def test_the_library_defines_only_its_own_names(prefix):
    library = next(prefix.rglob("libkiln.[as]*"))
    if library.suffix == ".a":
        names = symbols("--extern-only", library)
    else:
        names = symbols("--dynamic", library)
        assert re.search(r"SONAME +libkiln\.so\.0\.1\n", run("objdump", "-p", library))
        assert "kiln_error_set" not in names
    assert "kiln_table_create" in names
    assert [name for name in names if not name.startswith("kiln_")] == []


def test_the_deb_and_the_tarball(built, tmp_path):
    run("cpack", "-B", tmp_path, cwd=built)
    (deb,), (tarball,) = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    assert "libcpuinfo" in run("dpkg-deb", "--field", deb, "Depends")
    run("dpkg-deb", "--extract", deb, tmp_path / "deb")
    run("tar", "-xf", tarball, "--one-top-level=tar", "--strip-components=1", cwd=tmp_path)
    for unpacked in (tmp_path / "deb/usr", tmp_path / "tar"):
        run(unpacked / "bin/kiln", "info")
        check_consumer(unpacked / "consumer", HOW="find_package", CMAKE_PREFIX_PATH=unpacked)


def test_add_subdirectory_uses_the_parents_cpuinfo_and_leaves_its_settings(tmp_path):
    check_consumer(tmp_path, HOW="add_subdirectory", KILN_SOURCE=ROOT, **TINY)
    assert "linked_through_the_parent" in symbols(tmp_path / "from_c")
    cache = (tmp_path / "CMakeCache.txt").read_text()
    assert not re.findall(
        r"(?m)^(BUILD_|GTest|benchmark|Python|KILN_GENERATOR|KILN_CPUINFO)", cache
    )
    assert not list(tmp_path.rglob("libkiln_*"))


def test_a_parents_fast_math_and_unity_build_do_not_reach_the_library(tmp_path):
    """The library would not compile under either."""
    options = {"HOW": "add_subdirectory", "KILN_SOURCE": ROOT, "CMAKE_C_FLAGS": "-ffast-math"}
    check_program(build(CONSUMER, tmp_path, CMAKE_UNITY_BUILD=1, **options, **TINY) / "from_c")


def test_fetch_content(repository, tmp_path):
    url = repository.as_uri()
    check_consumer(tmp_path, HOW="FetchContent", KILN_URL=url, BUILD_SHARED_LIBS="ON", **TINY)


def test_an_unknown_family_or_isa_lists_the_valid_ones(tmp_path):
    for options, valid in [(("scale", ""), "f32_scale"), (("", "mmx"), "avx2")]:
        error = configure(ROOT, tmp_path, status=1, KILN_FAMILIES=options[0], KILN_ISAS=options[1])
        assert valid in error.partition("valid:")[2]


def test_a_build_leaves_out_the_types_that_it_does_not_name(tmp_path):
    options = UNOPTIMISED | {
        "BUILD_TESTING": "OFF",
        "KILN_ISAS": "sse2",
        "KILN_FAMILIES": "f32_scale,i8_quantise,bytes_copy",
    }
    for kind, family in [("f32", "f32_scale"), ("I8", "i8_quantise")]:
        kiln = build(ROOT, tmp_path, KILN_TYPES=kind, **options) / "bin/kiln"
        assert {kernel["family"] for kernel in kernels_of(kiln)} == {family, "bytes_copy"}
    assert "valid: f16 f32 i4 i8" in configure(ROOT, tmp_path, status=1, KILN_TYPES="float")


def test_the_whole_stripped_library_is_under_4_mb(tmp_path):
    whole = ["-Wl,--whole-archive", ROOT / "build/release/libkiln.a", "-Wl,--no-whole-archive"]
    run("cc", "-shared", "-s", *whole, "-o", tmp_path / "libkiln.so")
    assert (tmp_path / "libkiln.so").stat().st_size < 4_000_000


def test_an_assembler_without_amx_builds_the_rest_and_says_so(tmp_path):
    assembler = tmp_path / "as"
    assembler.write_text(
        '#!/bin/sh\nfor last; do :; done\n! grep -q tilerelease "$last" && exec as "$@"\n'
    )
    assembler.chmod(0o755)
    options = {
        "BUILD_TESTING": "OFF",
        "KILN_FAMILIES": "f16_gemm",
        "KILN_ISAS": "amx",
    } | UNOPTIMISED
    said = configure(
        ROOT, tmp_path / "build", CMAKE_C_FLAGS=f"-B{tmp_path} -Dalways_inline=unused", **options
    )
    assert "leaving out amx: this compiler cannot build it" in said
    run("cmake", "--build", tmp_path / "build", "--target", "kiln")
    names = symbols(tmp_path / "build/libkiln.a")
    assert "kiln_f16_gemm_avx512_rows" in names and "kiln_f16_gemm_amx_rows" not in names
