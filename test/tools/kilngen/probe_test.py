"""What CMake builds and leaves out, by what the compiler can do."""

import json
import platform
import subprocess

import pytest
from isa_test import FEATURE, declare
from kilngen_test import ROOT, Project

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="declares x86 features")

CANNOT = "this compiler cannot build it; see "
# Each feature's own keys, and why it is left out.
FEATURES = {
    "own": ('probe = "#include <immintrin.h>\\n_mm256_zeroupper();"', None),
    "no_flag": ('flags = ["-mimagined"]', CANNOT),
    "no_header": ('probe = "#include <imagined.h>"', CANNOT),
    "no_intrinsic": ('probe = "imagined();"', CANNOT),
    "no_assembler": ("probe = '__asm__(\"imagined\");'", CANNOT),
    "no_need": ('needs = ["no_flag"]', "this compiler cannot build no_flag, which it needs"),
}
PROJECT = f"""\
cmake_minimum_required(VERSION 3.21)
project(probed C)
include("{ROOT}/cmake/KilnKernels.cmake")
add_library(kernels STATIC)
add_library(harness STATIC)
kiln_attach_kernels(kernels harness "${{PROJECT_SOURCE_DIR}}/gen" ISAS neonfma {" ".join(FEATURES)})
"""


def test_a_compiler_that_lacks_a_feature_builds_the_rest_and_says_why(tmp_path, capsys):
    project = Project(tmp_path, capsys)
    entries = [
        FEATURE.replace("own", name) + f'only = ["f32_copy"]\n{keys}\n'
        for name, (keys, _) in FEATURES.items()
    ]
    templates = declare(project, "".join(entries))
    for name in FEATURES:
        (templates / f"simd/{name}.h").touch()
    assert project.generate() == 0
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    # With -flto, compiling alone would not reach the assembler.
    options = ["-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_C_FLAGS=-flto"]
    output = subprocess.check_output(["cmake", *options, "-B", "build"], cwd=tmp_path, text=True)

    prefix = "-- Kiln: leaving out "
    lines = [line.removeprefix(prefix) for line in output.splitlines() if line.startswith(prefix)]
    reasons = dict(line.split(": ", 1) for line in lines)
    assert reasons.pop("neonfma") == "it is for another architecture"
    assert reasons.keys() == FEATURES.keys() - {"own"}
    for name, reason in reasons.items():
        assert reason.startswith(FEATURES[name][1])
        if reason.startswith(CANNOT):
            assert "imagined" in (tmp_path / reason.removeprefix(CANNOT)).read_text()
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    built = {command["file"].partition("gen/f32_copy/")[2] for command in commands}
    assert built - {""} == {"scalar.c", "avx2.c", "own.c"}
