"""The `kiln` program of build/release, as a user calls it."""

import json
import os
import platform
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

KILN = Path(__file__).parents[3] / "build/release/bin/kiln"


def kiln(*arguments, **environment):
    return subprocess.run([KILN, *arguments], env=environment, capture_output=True, text=True)


def report(*arguments, **environment):
    result = kiln(*arguments, "--json", **environment)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_info_chooses_the_kernels_that_list_marks():
    chosen = {row["kernel"] for row in report("info")["table"]}
    assert chosen == {row["name"] for row in report("list")["kernels"] if row["chosen"]}


def test_the_cpu_id_is_what_linux_calls_this_cpu():
    fields = dict(re.findall(r"(?m)^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    if "vendor_id" not in fields:
        pytest.skip("not an x86 CPU")
    parts = [fields[name] for name in ("vendor_id", "cpu family", "model", "stepping")]
    assert report("info")["cpu_id"] == "-".join(parts)


# Makes the program look under $SYSTEM_ROOT for the files whose paths hold $MOVED.
MOVE_SYSTEM_FILES = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static const char* moved(const char* path) {
  static char inside[4096];
  if (!strstr(path, getenv("MOVED"))) return path;
  snprintf(inside, sizeof inside, "%s%s", getenv("SYSTEM_ROOT"), path);
  return inside;
}
FILE* fopen(const char* path, const char* mode) {
  return ((FILE* (*)(const char*, const char*))dlsym(RTLD_NEXT, "fopen"))(moved(path), mode);
}
int open(const char* path, int flags) {
  return ((int (*)(const char*, int))dlsym(RTLD_NEXT, "open"))(moved(path), flags);
}
"""


@pytest.fixture(scope="module")
def mover(tmp_path_factory):
    library = tmp_path_factory.mktemp("mover") / "mover.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(build, input=MOVE_SYSTEM_FILES, text=True, check=True)
    return library


@pytest.mark.parametrize("missing", ["/proc/", "/sys/"])
def test_nothing_is_printed_where_cpuinfo_lacks_its_files(mover, missing, tmp_path):
    result = kiln("info", "--json", LD_PRELOAD=mover, MOVED=missing, SYSTEM_ROOT=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    info = json.loads(result.stdout)
    assert info["isa"] == report("info")["isa"]
    assert info["detected"] == (missing == "/sys/" and platform.machine() == "x86_64")


def test_cpus_are_counted_by_affinity_and_quota(mover, tmp_path):
    def cpus(**options):
        environment = {"LD_PRELOAD": mover, "MOVED": "cgroup", "SYSTEM_ROOT": tmp_path}
        output = subprocess.check_output([KILN, "info", "--json"], env=environment, **options)
        return json.loads(output)["cpus"]

    allowed = os.sched_getaffinity(0)
    assert cpus() == len(allowed)
    assert cpus(preexec_fn=lambda: os.sched_setaffinity(0, {min(allowed)})) == 1
    for path, text in ("proc/self/cgroup", "0::/\n"), ("sys/fs/cgroup/cpu.max", "500 1000\n"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    assert cpus() == 1


def test_the_ceiling_reaches_info_and_list():
    info = report("info", KILN_MAX_ISA="scalar")
    assert info["isa"] == "scalar"
    assert all("__scalar_" in row["kernel"] for row in info["table"])
    kernels = report("list", KILN_MAX_ISA="scalar")["kernels"]
    assert {row["isa"] for row in kernels if row["supported"]} == {"scalar"}


def test_turning_features_off_changes_no_float_choice():
    def floats(info):
        return info["isa"], [row for row in info["table"] if row["family"].startswith("f32_")]

    info = report("info")
    names = [feature["name"] for feature in info["features"]]
    granted = [each for each in info["features"] if each["name"] != "amx"]  # it may be refused
    assert granted and all(feature["in_use"] == feature["found"] for feature in granted)
    without = report("info", KILN_DISABLE=", ".join(names).upper())
    assert not any(feature["in_use"] for feature in without["features"])
    wider = ",".join({"sve", "rvv256"} & set(names))  # these are features for floats
    assert floats(without) == floats(report("info", KILN_DISABLE=wider))
    assert f"valid: {' '.join(names)}" in kiln("info", KILN_DISABLE="avx2").stderr
    assert "no base level" in kiln("info", KILN_MAX_ISA=names[0]).stderr


def test_list_says_how_weights_are_packed():
    packing = {row["name"]: row["packing"] for row in report("list", "--isa", "scalar")["kernels"]}
    assert packing["f32_gemm__scalar_1x4"] == {"type": "f32", "panel": 4, "k_group": 1}
    assert packing["f32_scale_nchw__scalar_2"] is None


def test_a_pin_is_given_as_the_reason():
    name = report("list", "--isa", "scalar")["kernels"][0]["name"]
    pinned = [row for row in report("info", KILN_PIN=name)["table"] if row["reason"] == "pin"]
    assert {row["kernel"] for row in pinned} == {name}


def test_filters_combine_in_any_letter_case():
    kernels = report("list", "--family", "F32_scale", "--isa=Scalar", "--name", "NHWC")["kernels"]
    assert {(row["operator"], row["isa"]) for row in kernels} == {("f32_scale_nhwc", "scalar")}


def test_check_counts_each_isa_and_never_passes_a_skipped_one():
    listed = Counter(row["isa"] for row in report("list", "--family", "f32_scale")["kernels"])
    checked = report("check", "--family", "f32_scale", KILN_MAX_ISA="scalar")
    assert {row["isa"]: (row["passed"], row["skipped"]) for row in checked["isas"]} == {
        isa: (count, 0) if isa == "scalar" else (0, count) for isa, count in listed.items()
    }


def test_a_check_that_skips_everything_fails():
    highest = report("list")["kernels"][-1]["isa"]
    result = kiln("check", "--isa", highest, KILN_MAX_ISA="scalar")
    assert result.returncode == 1
    assert "nothing was checked" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "usage"),
        (["lsit"], "'lsit'"),
        (["list", "--isa"], "--isa needs a value"),
        (["list", "--isa", "mmx"], "ISAs: scalar"),
        (["check", "--family", "scale"], "f32_scale"),
        (["info", "--xml"], "'--xml'"),
        (["info", "extra"], "'extra'"),
    ],
)
def test_a_wrong_call_names_the_cause(arguments, named):
    result = kiln(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr


@pytest.mark.parametrize("command", ["info", "list", "check"])
def test_every_command_has_help_and_refuses_a_wrong_ceiling(command):
    assert "--json" in kiln(command, "--help").stdout
    result = kiln(command, KILN_MAX_ISA="mmx")
    assert (result.returncode, result.stdout) == (1, "")
    assert "valid: scalar" in result.stderr
