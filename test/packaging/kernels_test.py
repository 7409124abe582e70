"""A kernel author outside the tree, with an installed Kiln and an installed kilngen."""

import json
import shlex
import shutil

import pytest
from outside import ROOT, build, configure, kernels_of, run

HAND_WRITTEN = "f32_scale_nchw__avx2_8_acme"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def rebuild_and_check(folder, cli, status=0):
    run("cmake", "--build", folder, "--target", cli)
    return run(folder / cli, "check", status=status)


@pytest.fixture
def found(prefix, kilngen):
    return {"CMAKE_PREFIX_PATH": prefix, "KILN_GENERATOR": kilngen}


@pytest.mark.parametrize("built", ["static"], indirect=True)
def test_a_new_family_from_an_empty_folder(kilngen, found, tmp_path):
    run(kilngen, "new", "f32_gain", cwd=tmp_path)
    folder = build(tmp_path, tmp_path / "build", **found)
    cli = folder / "custom_cli"
    assert json.loads(run(cli, "check", "--family", "f32_gain", "--json"))["passed"] >= 4
    timed = run(folder / "custom_bench", "--benchmark_min_time=0.001", "--benchmark_format=json")
    names = {row["name"].split("/")[0] for row in json.loads(timed)["benchmarks"]}
    assert names == {k["name"] for k in kernels_of(cli, "--family", "f32_gain") if k["supported"]}
    profile = tmp_path / "profile.txt"
    run(cli, "tune", "--operation", "f32_gain", "--output", profile)
    assert json.loads(run(cli, "info", "--json", KILN_PROFILE=profile))["profile"]

    family = tmp_path / "templates/f32_gain"
    edit(family / "family.toml", "{ vectors = 1 },", "{ vectors = 1 }, { vectors = 3 },")
    edit(family / "kernel.c.j2", "vf32_mul(vf32_load(", "vf32_add(vf32_load(")
    assert "FAILED f32_gain__scalar_3: length=" in rebuild_and_check(folder, cli.name, status=1)
    edit(family / "kernel.c.j2", "vf32_add(vf32_load(input", "vf32_mul(vf32_load(input")
    edit(family / "kernel.c.j2", "i < length", "i <= length")
    assert "scalar_3: it touched memory outside" in rebuild_and_check(folder, cli.name, status=1)


def test_the_example(found, tmp_path):
    found["CMAKE_DISABLE_FIND_PACKAGE_benchmark"] = "ON"
    build(ROOT / "examples/own_kernels", tmp_path, **found)
    assert run(tmp_path / "own_kernels").endswith(": 2 8 14 20 26\n")
    run("ctest", "--no-tests=error", cwd=tmp_path)


@pytest.mark.parametrize("built", ["static"], indirect=True)
def test_a_variant_in_assembly_joins_one_of_kilns_families(kilngen, found, tmp_path):
    if not json.loads(run(ROOT / "build/release/bin/kiln", "info", "--json"))["isa"].startswith(
        "avx"
    ):
        pytest.skip("the example's variant needs AVX2")
    source = shutil.copytree(ROOT / "examples/own_kernels", tmp_path / "source")
    family = source / "templates/tuned_scale"
    flags = shlex.split(run(kilngen, "cflags", "--isa", "avx2"))
    run("cc", "-O2", "-S", *flags, "scale_avx2.c", "-o", "scale_avx2.S", cwd=family)
    (family / "scale_avx2.c").unlink()
    edit(family / "family.toml", "scale_avx2.c", "scale_avx2.S")
    folder = build(source, tmp_path / "build", CMAKE_DISABLE_FIND_PACKAGE_benchmark="ON", **found)
    assert f"{HAND_WRITTEN}: 2 8 14 20 26" in run(folder / "own_kernels", "avx2")
    assert kernels_of(folder / "acme_cli", "--name", HAND_WRITTEN)[0]["chosen"]
    assert "1 passed" in run(folder / "acme_cli", "check", "--name", HAND_WRITTEN)


@pytest.mark.parametrize("built", ["static"], indirect=True)
def test_a_missing_generator_is_named(prefix, tmp_path):
    options = {"CMAKE_PREFIX_PATH": prefix, "KILN_GENERATOR": tmp_path / "absent"}
    assert "needs kilngen" in configure(ROOT / "examples/own_kernels", tmp_path, 1, **options)


def test_new_overwrites_nothing(kilngen, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert "kiln_add_kernels(acme" in run(kilngen, "new", "one", "--module=acme", cwd=tmp_path)
    run(kilngen, "new", "two", cwd=tmp_path)
    assert "acme_prepare_two" in (tmp_path / "templates/two/harness.c").read_text()
    for name, cause in [("one", "exists"), ("f32_scale_nchw", "Kiln uses"), ("../x", "not a name")]:
        assert cause in run(kilngen, "new", name, cwd=tmp_path, status=1)
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"
