"""A module that declares features which this CPU really has, seen through every tool."""

import json
import shutil
from pathlib import Path

import pytest
from outside import ROOT, build, configure, kernels_of, run

SOURCE = Path(__file__).with_name("with_features")
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())

pytestmark = [
    pytest.mark.skipif(not {"popcnt", "bmi2"} <= CPU_FLAGS, reason="needs POPCNT and BMI2"),
    pytest.mark.parametrize("built", ["shared"], indirect=True),
]


@pytest.fixture(scope="module")
def project(prefix, kilngen, tmp_path_factory):
    source = shutil.copytree(SOURCE, tmp_path_factory.mktemp("features") / "source")
    return build(source, source / "build", CMAKE_PREFIX_PATH=prefix, KILN_GENERATOR=kilngen)


def info(project, **environment):
    return json.loads(run(project / "tally_cli", "info", "--json", **environment))


def chosen(project, **environment):
    table = info(project, **environment)["table"]
    return next(row["kernel"] for row in table if row["family"] == "u8_ones")


def test_the_table_takes_the_best_feature_that_is_found_and_not_turned_off(project):
    assert chosen(project) == "u8_ones__bmi2_1"
    assert chosen(project, KILN_DISABLE="bmi2") == "u8_ones__popcnt_1"
    assert chosen(project, KILN_DISABLE="popcnt") == "u8_ones__scalar_1"
    assert chosen(project, KILN_MAX_ISA="scalar") == "u8_ones__scalar_1"
    refusal = run(project / "tally_cli", "info", status=1, KILN_DISABLE="bmi")
    assert "popcnt bmi2 unsaved" in refusal


def test_info_shows_the_features_and_the_base_level_stays(project, prefix):
    report = info(project, KILN_DISABLE="bmi2")
    states = {f["name"]: (f["found"], f["in_use"]) for f in report["features"][-3:]}
    assert states == {"popcnt": (True, True), "bmi2": (True, False), "unsaved": (False, False)}
    plain = json.loads(run(prefix / "bin/kiln", "info", "--json"))
    assert (report["isa"], report["table"][:-1]) == (plain["isa"], plain["table"])
    text = run(project / "tally_cli", "info", KILN_DISABLE="bmi2", KILN_MAX_ISA="sse2")
    assert "Features popcnt (this CPU has" in text
    assert "bmi2: turned off by KILN_DISABLE" in text


def test_list_and_check_see_each_feature(project):
    cli = project / "tally_cli"
    assert [(k["name"], k["base"]) for k in kernels_of(cli, "--isa", "BMI2")] == [
        ("u8_ones__bmi2_1", "sse2")
    ]
    checked = json.loads(run(cli, "check", "--family", "u8_ones", "--json"))
    assert {row["isa"]: (row["passed"], row["skipped"]) for row in checked["isas"]} == {
        "scalar": (1, 0),
        "popcnt": (1, 0),
        "bmi2": (1, 0),
        "unsaved": (0, 1),
    }


def test_the_benchmarks_time_the_features_in_use(project):
    def timed(**environment):
        options = ("--benchmark_min_time=0.001", "--benchmark_format=json")
        report = json.loads(run(project / "tally_bench", *options, **environment))
        return {row["name"].split("_")[3] for row in report["benchmarks"]}

    assert timed() == {"scalar", "popcnt", "bmi2"}
    assert timed(KILN_DISABLE="bmi2") == {"scalar", "popcnt"}


def test_the_inspector_compiles_a_feature_with_its_flags(project):
    options = ("--generated", project / "tally_generated", "--compiler", "gcc", "--assembly")
    assert "pext" in run(ROOT / "scripts/inspect", "u8_ones__bmi2_1", *options)


def test_the_tuner_finds_a_feature_that_is_no_default(prefix, kilngen, tmp_path):
    source = shutil.copytree(SOURCE, tmp_path / "source")
    isas = source / "templates/isa.toml"
    isas.write_text(isas.read_text().replace('only = ["u8_ones"]', ""))
    manifest = source / "templates/u8_ones/family.toml"
    manifest.write_text(manifest.read_text().rstrip("]\n") + ', { isa = ["bmi2"] }]\n')
    folder = source / "build"
    configure(source, folder, CMAKE_PREFIX_PATH=prefix, KILN_GENERATOR=kilngen)
    run("cmake", "--build", folder, "--target", "tally_cli")
    assert chosen(folder) == "u8_ones__scalar_1"

    profile = tmp_path / "profile"
    run(folder / "tally_cli", "tune", "--operation", "u8_ones", "--output", profile)
    assert " / sse2]" in profile.read_text()
    assert chosen(folder, KILN_PROFILE=profile) == "u8_ones__bmi2_1"
    assert chosen(folder, KILN_PROFILE=profile, KILN_DISABLE="bmi2") == "u8_ones__scalar_1"
