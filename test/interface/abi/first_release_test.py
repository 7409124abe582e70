"""Builds binaries with the first release, then swaps today's shared library in under them."""

import json
import platform
import re
import sys

import pytest
from outside import ROOT, configure, kernels_of, run

ABI = ROOT / "build/abi"  # the suite has put the release in source/ and today's library in today/
SOURCE, BUILD, PREFIX = ABI / "source", ABI / "build", ABI / "prefix"
OLD_KILN = PREFIX / "bin/kiln"
# The release is built quickly, for one vector ISA. It is only ever timed against itself.
ISA = "avx2" if platform.machine() == "x86_64" else "neonfma"
OLD = {"LD_LIBRARY_PATH": PREFIX / "lib", "KILN_MAX_ISA": ISA}
TODAY = {"LD_LIBRARY_PATH": ABI / "today", "LD_BIND_NOW": 1}


@pytest.fixture(scope="module", autouse=True)
def release():
    options = {"BUILD_TESTING": "OFF", "KILN_BUILD_EXAMPLES": "ON", "CMAKE_BUILD_TYPE": "None"}
    options |= {"CMAKE_C_FLAGS": "-O1", "CMAKE_SKIP_RPATH": "ON", "CMAKE_INSTALL_LIBDIR": "lib"}
    configure(SOURCE, BUILD, BUILD_SHARED_LIBS="ON", KILN_ISAS=ISA, **options)
    run("cmake", "--build", BUILD)
    run("cmake", "--install", BUILD, "--prefix", PREFIX)


def table_of(program, **environment):
    return json.loads(run(program, "info", "--json", **environment))


def old_kernels():
    return json.loads(run(OLD_KILN, "list", "--json", **OLD))["kernels"]


def test_the_old_binaries_do_load_todays_library():
    loaded = run("ldd", OLD_KILN, **TODAY)
    assert f"libkiln.so.0.1 => {ABI}/today/libkiln.so.0.1" in loaded
    listed = json.loads(run(OLD_KILN, "list", "--json", **TODAY))["kernels"]
    todays = kernels_of(ROOT / "build/release/bin/kiln")
    assert [kernel["name"] for kernel in listed] == [kernel["name"] for kernel in todays]


def test_no_released_line_has_changed():
    lists = sorted((SOURCE / "test/interface/released").iterdir())
    assert lists
    for old in lists:
        today = (ROOT / old.relative_to(SOURCE)).read_text().splitlines()
        assert set(old.read_text().splitlines()) - set(today) == set(), old.name


def test_the_examples_that_check_themselves(tmp_path):
    layer = run(BUILD / "examples/fully_connected/fully_connected", **TODAY)
    assert re.search(r": (\d+) of \1 outputs are right", layer)
    assert "Saved" in run(BUILD / "examples/pipeline/pipeline", "-o", tmp_path / "x.png", **TODAY)


def test_the_classifier_gives_the_same_logits(tmp_path):
    exporter = SOURCE / "examples/classify"
    run(sys.executable, "-m", "export", "mobilenetv2", tmp_path, PYTHONPATH=exporter)
    run(BUILD / "examples/pipeline/pipeline", "-o", tmp_path / "x.png", **OLD)
    command = [BUILD / "examples/classify/classify", tmp_path / "mobilenetv2.weights"]
    command += [tmp_path / "x.png", "--logits", "--threads", "2", "--runs", "1"]
    old, today = ([*map(float, run(*command, **library).split())] for library in (OLD, TODAY))
    assert len(old) == 1000
    assert today == pytest.approx(old, abs=1e-4 * max(old))


@pytest.fixture(scope="module")
def folder():
    """The release's example of an outside module."""
    generator = ABI / "kilngen"
    generator.write_text(f'#!/bin/sh\nPYTHONPATH="{SOURCE}/tools" exec python -m kilngen "$@"\n')
    generator.chmod(0o755)
    folder = ABI / "own_kernels"
    options = {"CMAKE_PREFIX_PATH": PREFIX, "KILN_GENERATOR": generator, "CMAKE_SKIP_RPATH": "ON"}
    configure(SOURCE / "examples/own_kernels", folder, **options)
    run("cmake", "--build", folder, "--target", "own_kernels", "acme_cli")
    return folder


def test_an_outside_family_still_joins_the_table(folder):
    for isa in "scalar", ISA:
        assert run(folder / "own_kernels", isa, **TODAY) == run(folder / "own_kernels", isa, **OLD)


def test_the_old_harness_passes_todays_kernels(folder):
    """It fills in the kernels' argument structs as they were released."""
    old, today = (
        json.loads(run(folder / "acme_cli", *command, "--json", "--isa", ISA, **library))["kernels"]
        for command, library in ((["list"], OLD), (["check"], TODAY))
    )
    passed = {kernel["name"] for kernel in today if kernel["result"] == "passed"}
    assert passed >= {kernel["name"] for kernel in old}


def test_the_old_command_of_a_module_tunes_with_todays_library(folder, tmp_path):
    profile, layers = tmp_path / "profile", tmp_path / "layers.log"
    layer = "conv2d nchw input=16x16 channels=3x2 groups=1 kernel=3x3 stride=1x1 dilation=1x1"
    layers.write_text(f"kiln: {layer} pad=1,1,1,1 -> direct\n")
    options = ("--output", profile, "--operation", "_rows", "--layers", layers)
    assert "no operation's name" in run(folder / "acme_cli", "tune", *options, status=1, **TODAY)
    run(folder / "acme_cli", "tune", *options[:3], "f32_mean", *options[4:], **TODAY)
    assert profile.read_text().startswith("kiln-profile 1")


def test_a_profile_still_decides(tmp_path):
    profile, layers = tmp_path / "old.profile", tmp_path / "layers.log"
    layer = "conv2d nhwc input=7x7 channels=320x1280 groups=1 kernel=1x1 stride=1x1 dilation=1x1"
    layers.write_text(f"kiln: {layer} pad=0,0,0,0 -> direct\n")
    run(
        OLD_KILN, "tune", "--output", profile, "--operation", "f32_scale", "--layers", layers, **OLD
    )

    # What tuning keeps depends on timing, so a choice for every kind of shape is added to it.
    old = table_of(OLD_KILN, **OLD)
    last = {kernel["operator"]: kernel["name"] for kernel in old_kernels()}
    wanted = {(row["operator"], row["shapes"]): last[row["operator"]] for row in old["table"]}
    lines = [f"{operation} {kind} -> {kernel}" for (operation, kind), kernel in wanted.items()]
    profile.write_text("\n".join([profile.read_text(), f"[{old['cpu']} / {ISA}]", *lines]))

    for library in OLD, TODAY | {"KILN_MAX_ISA": ISA}:
        table = table_of(OLD_KILN, KILN_PROFILE=profile, **library)["table"]
        decided = [row for row in table if row["reason"] == "profile"]
        assert {(row["operator"], row["shapes"]): row["kernel"] for row in decided} == wanted


def test_old_sources_compile_with_todays_headers_and_generator(tmp_path):
    generate = ["generate", "--module=acme", f"--output={tmp_path}"]
    generate += [f"--templates={SOURCE}/examples/own_kernels/templates"]
    run(sys.executable, "-m", "kilngen", *generate, PYTHONPATH=ROOT / "tools")
    sources = [*SOURCE.glob("examples/*/*.c"), *SOURCE.glob("examples/*/templates/*/harness.c")]
    folders = [f"-I{folder}/include" for folder in (ROOT, ROOT / "src/gen", tmp_path)]
    run("cc", "-fsyntax-only", "-Wall", "-Werror", *folders, *sources)
