"""Windows programs that use an installed Kiln, and its command."""

import json
import re
import shutil

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from cpuinfo_test import make_stand_in
from library_test import CONSUMER
from outside import ROOT, TINY, UNOPTIMISED, build, configure, run

WINE = ROOT / "scripts/run-wine"
WINDOWS = {"CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/toolchains/windows.cmake"}
TOOL = "x86_64-w64-mingw32-"


def tables_of(binary):
    """The DLLs that it needs, and the names that it exports."""
    text = run(f"{TOOL}objdump", "-p", binary)
    return set(re.findall(r"DLL Name: (\S+)", text)), set(
        re.findall(r"^\t\[ *\d+\] (\w+)$", text, re.M)
    )


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The whole library as a DLL, without cpuinfo."""
    folder = tmp_path_factory.mktemp("with a space")
    run("cmake", "--install", ROOT / "build/windows", "--prefix", folder)
    return folder


def test_the_dlls_export_their_interface_alone_and_need_only_windows(prefix):
    needs, exports = tables_of(prefix / "bin/libkiln.dll")
    assert needs == {"KERNEL32.dll", "msvcrt.dll"}
    headers = "".join(each.read_text() for each in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^KILN_API[^;(]*?(\w+)[(;]", headers, re.M))
    assert exports == declared
    assert "kiln_f32_conv_create" in exports
    needs, exports = tables_of(prefix / "lib/libkiln_onnxruntime.dll")
    assert needs == {"KERNEL32.dll", "msvcrt.dll", "libkiln.dll"}
    assert exports == {"CreateEpFactories", "ReleaseEpFactory"}


def test_the_static_library_links_with_cpuinfo(tmp_path):
    cpuinfo = make_stand_in(tmp_path / "cpuinfo", TOOL)
    options = {
        "BUILD_TESTING": "OFF",
        "KILN_USE_CPUINFO": "ON",
        "CMAKE_PREFIX_PATH": cpuinfo,
        "KILN_WERROR": "ON",
    }
    folder = build(ROOT, tmp_path / "build", **WINDOWS, **TINY, **UNOPTIMISED, **options)
    run("cmake", "--install", folder, "--prefix", tmp_path / "prefix")
    options = {"CMAKE_PREFIX_PATH": tmp_path / "prefix", "CMAKE_EXE_LINKER_FLAGS": "-static"}
    folder = build(CONSUMER, tmp_path / "consumer", HOW="find_package", **WINDOWS, **options)
    for program in "from_c.exe", "from_cxx.exe":
        assert run(WINE, folder / program).startswith("2 4 6\n")
    assert "cpuinfo_initialize" in run(f"{TOOL}nm", folder / "from_c.exe")


def test_tune_replaces_a_profile_that_notepad_saved(prefix, tmp_path):
    kiln, profile = prefix / "bin/kiln.exe", tmp_path / "my profile.txt"
    other = "[Another CPU / avx2]\r\nf32_gemm general -> f32_gemm__avx2_4x24\r\n"
    profile.write_bytes(f"\ufeffkiln-profile 1\r\n{other}".encode())
    run(
        WINE,
        kiln,
        "tune",
        "--operation",
        "f32_scale_nchw",
        "--output",
        f"Z:{profile}".replace("/", "\\"),
    )
    assert other.replace("\r", "") in profile.read_text()
    assert list(tmp_path.iterdir()) == [profile]
    info = json.loads(run(WINE, kiln, "info", "--json", KILN_PROFILE=profile))
    assert f"for [{info['cpu']} / {info['isa']}]" in info["profile"]

    profile.write_text("something else\n")
    assert "kiln.exe: error" in run(WINE, kiln, "tune", "--output", profile, status=1)
    assert profile.read_text() == "something else\n"


def test_onnxruntime_runs_a_model_with_the_plugin(prefix, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        layer (float[1, 32, 20, 24] x) => (float[1, 32, 20, 24] y) {
          sums = Conv<pads = [1, 1, 1, 1]>(x, w)
          y = Relu(sums)
        }""")
    weights = np.random.default_rng(1).uniform(-0.1, 0.1, (32, 32, 3, 3)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "model.onnx")
    for library in (ROOT / "build/onnxruntime-windows").rglob("*.dll"):
        shutil.copy(library, tmp_path)
    shutil.copy(prefix / "bin/libkiln.dll", tmp_path)
    options = {
        "CMAKE_PREFIX_PATH": prefix,
        "ONNXRUNTIME_INCLUDE_DIR": ROOT / "build/onnxruntime/include",
        "ONNXRUNTIME_LIBRARY": tmp_path / "onnxruntime.dll",
        "CMAKE_C_FLAGS": "-Wall -Wextra -Werror",
    }
    configure(ROOT / "examples/onnxruntime", tmp_path, **WINDOWS, **options)
    run("cmake", "--build", tmp_path)

    command = [WINE, tmp_path / "run_model.exe", "model.onnx", "1", "32", "20", "24"]
    printed = run("sh", "-c", '"$@" 2>log', "sh", *command, cwd=tmp_path, KILN_LOG=1)
    assert "kiln: conv2d" in (tmp_path / "log").read_text(errors="replace")
    stock = onnxruntime.InferenceSession(
        tmp_path / "model.onnx", providers=["CPUExecutionProvider"]
    )
    (expected,) = stock.run(None, {"x": np.ones((1, 32, 20, 24), np.float32)})
    np.testing.assert_allclose(np.array(printed.split(), float), expected.ravel(), atol=1e-4)
