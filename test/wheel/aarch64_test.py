"""The wheel that is cross-built for AArch64, under qemu."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from outside import ROOT, run

QEMU = "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,sve=off"
BINARIES = "kiln/bin/kiln", "kiln/lib/libkiln.so.0.1", "kiln/lib/libkiln_onnxruntime.so"


@pytest.fixture(scope="module")
def cross_wheel(tmp_path_factory):
    """It is moved away, so that nobody ships it."""
    built = run(ROOT / "scripts/wheel", "--target", "aarch64", "--as-checked").strip()
    return Path(shutil.move(built, tmp_path_factory.mktemp("cross_wheel")))


@pytest.fixture(scope="module")
def site(cross_wheel, tmp_path_factory):
    """What pip installs for that machine, with its own ONNX Runtime."""
    folder = tmp_path_factory.mktemp("site")
    platforms = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in (28, 34)]
    options = "--only-binary=:all:", "--no-deps", "--no-compile", "--target", folder
    run("pip", "install", *platforms, *options, cross_wheel, "onnxruntime==1.23.*")
    return folder


def compiled(source, *options):
    run("aarch64-linux-gnu-gcc", source, *options, "-o", "program")
    return *QEMU, "program"


def test_it_holds_only_aarch64_binaries_that_suit_any_page_size(cross_wheel, site):
    assert re.fullmatch(r"kiln-[\d.]+-py3-none-manylinux_2_34_aarch64\.whl", cross_wheel.name)
    (cpuinfo,) = site.glob("kiln.libs/libcpuinfo*")
    files = [path for path in site.glob("kiln*/**/*") if path.is_file()]
    binaries = {path for path in files if path.read_bytes().startswith(b"\x7fELF")}
    assert binaries == {cpuinfo, *(site / name for name in BINARIES)}
    for binary in binaries:
        headers = run("readelf", "--wide", "--file-header", "--segments", binary)
        assert re.search(r"Machine: +AArch64", headers)
        assert set(re.findall(r"LOAD .* (\w+)\n", headers)) == {"0x10000"}


def test_its_program_finds_the_features(site):
    info = json.loads(run(*QEMU, site / "kiln/bin/kiln", "info", "--json"))
    assert info["detected"]
    assert any("__i8mm_" in row["kernel"] for row in info["table"])


def test_a_program_links_its_library(site):
    Path("main.c").write_text("""
        #include <kiln/kiln.h>
        #include <stdio.h>
        int main(void) { puts(kiln_table_describe(NULL)->isa); }""")
    library = site / "kiln/lib/libkiln.so.0.1"
    program = compiled("main.c", f"-I{site}/kiln/include", library, f"-Wl,-rpath,{library.parent}")
    assert run(*program) == "neonfma\n"


def test_onnxruntime_runs_a_model_with_its_plugin(site, model):
    (library,) = site.glob("onnxruntime/capi/libonnxruntime.so.*")
    library.with_name("libonnxruntime.so.1").symlink_to(library)
    program = compiled(
        ROOT / "examples/onnxruntime/main.c",
        f'-DKILN_PLUGIN="{site}/kiln/lib/libkiln_onnxruntime.so"',
        f"-I{ROOT}/build/onnxruntime/include",
        library,
        f"-Wl,-rpath,{library.parent}",
    )
    command = [*program, model, "1", "32", "6", "8"]
    printed = run("sh", "-c", '"$@" 2>log', "sh", *command, KILN_LOG=1)
    assert re.search(r"kiln: conv2d.*__neonfma_", Path("log").read_text())
    stock = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (expected,) = stock.run(None, {"x": np.ones((1, 32, 6, 8), np.float32)})
    np.testing.assert_allclose(np.array(printed.split(), float), expected.ravel(), atol=1e-4)
