"""The wheel's contents, and kiln.onnxruntime."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from outside import ROOT, build, run
from PIL import Image, ImageDraw, ImageFont

from models.zoo import MODELS


def test_the_real_ocr_models_read_a_picture(python):
    lines = ["Kiln reads this line", "Invoice 20417", "The quick brown fox"]
    picture = Image.new("L", (480, 256), "white")
    font = ImageFont.load_default(36)
    ImageDraw.Draw(picture).multiline_text((30, 30), "\n".join(lines), font=font, spacing=36)
    np.save("picture.npy", picture)
    models = [model.path() for model in MODELS if model.name.startswith("ocr_")]

    text = run(python, Path(__file__).with_name("read_text.py"), *models, "picture.npy")
    assert text.replace(" ", "").split() == [line.replace(" ", "") for line in lines]
    for report in "detector.jsonl", "recogniser.jsonl":
        events = [json.loads(line) for line in Path(report).read_text().splitlines()]
        convolutions = [event["event"] for event in events if event.get("op") == "Conv"]
        assert set(convolutions) == {"claimed"}
        assert any(event["event"] == "step" and event["runs"] > 0 for event in events)


def test_it_is_a_manylinux_wheel_with_its_own_cpuinfo(wheel, newest):
    glibc = re.fullmatch(r"kiln-[\d.]+-py3-none-manylinux_2_(\d+)_[\w.]+\.whl", wheel.name)[1]
    assert int(glibc) <= 34, "a newer symbol of glibc shuts out RHEL 9 and Amazon Linux 2023"
    environment = newest.parents[1]
    (package,) = environment.glob("lib/*/site-packages/kiln")
    for binary in "bin/kiln", "lib/libkiln.so.0.1", "lib/libkiln_onnxruntime.so":
        needed = dict(re.findall(r"(\S+) => (.*) \(", run("ldd", package / binary)))
        inside = [name for name, path in needed.items() if path.startswith(str(environment))]
        assert [name.split("-")[0] for name in inside] == ["libcpuinfo"]
        assert needed.keys() - inside <= {"libc.so.6", "libm.so.6", "libpthread.so.0"}
    assert (package / "include/kiln/kernels.h").exists()


def test_the_kiln_program_comes_with_it(newest):
    for command in [newest.with_name("kiln")], [newest, "-m", "kiln"]:
        assert json.loads(run(*command, "info", "--json"))["detected"]


def test_the_program_may_register_the_library_itself(python, model):
    code = f"""if True:
        import kiln, onnxruntime, pathlib
        onnxruntime.register_execution_provider_library("mine", kiln.onnxruntime.library_path())
        for model in {str(model)!r}, pathlib.Path({str(model)!r}).read_bytes():
            session = kiln.onnxruntime.session(model, threads=2, winograd=False)
            assert type(session) is onnxruntime.InferenceSession
            print(*session.get_providers(), session.get_session_options().intra_op_num_threads)"""
    expected = "KilnExecutionProvider CPUExecutionProvider 2\n"
    assert run(python, "-c", code) == 2 * expected


def test_the_default_is_one_thread_for_each_cpu_that_is_allowed(python, model):
    code = """if True:
        import kiln, os, sys
        os.sched_setaffinity(0, map(int, sys.argv[2:]))
        print(kiln.onnxruntime.session(sys.argv[1]).get_session_options().intra_op_num_threads)"""
    cpus = [str(cpu) for cpu in os.sched_getaffinity(0)]
    assert int(run(python, "-c", code, model, cpus[0])) == 1
    allowed = json.loads(run(python, "-m", "kiln", "info", "--json"))["cpus"]
    assert int(run(python, "-c", code, model, *cpus)) == allowed


def test_threads_sleep_between_runs(python, model):
    code = """if True:
        import kiln, numpy, sys, time
        session, idle = kiln.onnxruntime.session(sys.argv[1], threads=2), 0
        for _ in range(10):
            session.run(None, {"x": numpy.ones((1, 32, 64, 64), "float32")})
            start = time.process_time()
            time.sleep(0.05)
            idle += time.process_time() - start
        print(idle)"""
    assert float(run(python, "-c", code, model, OPENBLAS_NUM_THREADS=1)) < 0.05


def test_left_nodes_cause_no_warning_unless_they_are_forbidden(python, model):
    code = """if True:
        import kiln, onnxruntime, os, sys
        os.dup2(1, 2)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", sys.argv[2])
        kiln.onnxruntime.session(sys.argv[1], sess_options=options)"""
    assert "not assigned" not in run(python, "-c", code, model, "0")
    assert "nodes that are assigned to the default CPU" in run(
        python, "-c", code, model, "1", status=1
    )


def test_it_takes_the_usual_arguments_of_an_inference_session(python, model):
    code = """if True:
        import kiln, onnxruntime, sys
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 3
        session = kiln.onnxruntime.session(sys.argv[1], options, providers=["CPUExecutionProvider"])
        print(session.get_providers()[0], session.get_session_options().intra_op_num_threads)"""
    assert run(python, "-c", code, model).split() == ["KilnExecutionProvider", "3"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("providers=['CUDAExecutionProvider']", "not ['CUDAExecutionProvider']"),
        ("threads=0", "threads must be from 1 to 1024, not 0"),
        ("threads='2'", "threads must be a whole number"),
        ("claim='most'", "most"),
        ("speed=11", "speed"),
    ],
)
def test_a_bad_option_is_an_error_and_no_fallback(python, model, arguments, cause):
    code = f"import kiln, sys; kiln.onnxruntime.session(sys.argv[1], {arguments})"
    assert cause in run(python, "-c", code, model, status=1).strip().splitlines()[-1]


def test_an_older_onnxruntime_gets_advice(too_old, model):
    for arguments in (
        ["-c", "import kiln, sys; kiln.onnxruntime.session(sys.argv[1])"],
        ["-c", "import kiln, onnxruntime; kiln.onnxruntime.library_path()"],
        ["-m", "kiln", "compare"],
    ):
        message = run(too_old, *arguments, model, status=1).splitlines()[-1]
        assert re.search(r"onnxruntime 1\.22\.\d is too old.*1\.23 or later: pip install", message)


def test_a_c_program_loads_the_plugin_from_the_cmake_install(oldest, model, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", ROOT / "build/release", "--prefix", prefix)
    (library,) = oldest.parents[1].glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    for name in "libonnxruntime.so", "libonnxruntime.so.1":  # as in ONNX Runtime's own archives
        (prefix / "lib" / name).symlink_to(library)
    shutil.copy(library.with_name("libonnxruntime_providers_shared.so"), prefix / "lib")
    headers = ROOT / "build/onnxruntime/include"
    options = {"ONNXRUNTIME_INCLUDE_DIR": headers, "CMAKE_C_FLAGS": "-Wall -Wextra -Werror"}
    folder = build(
        ROOT / "examples/onnxruntime", tmp_path / "b", CMAKE_PREFIX_PATH=prefix, **options
    )

    command = [folder / "run_model", model, "1", "32", "20", "24"]
    printed = run("sh", "-c", '"$@" 2>log', "sh", *command, KILN_LOG=1)
    assert "kiln: conv2d" in Path("log").read_text()
    stock = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (expected,) = stock.run(None, {"x": np.ones((1, 32, 20, 24), np.float32)})
    np.testing.assert_allclose(np.array(printed.split(), float), expected.ravel(), atol=1e-4)
