"""examples/classify on seeded weights, so that nothing is downloaded."""

import json
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from export import onnx_model, weights_file
from export.networks import mobilenetv2, resnet18, seeded
from export.trained import fold
from onnx.reference import ReferenceEvaluator
from photos import save_jpeg_and_upright_png

ROOT = Path(__file__).parents[2]
CLASSIFY = ROOT / "build/release/examples/classify/classify"
SIDE = 40
PIXELS = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
QUICK_LOGITS = ("--logits", "--runs=1", "--threads=1")
HEADER_BYTES = 16
FIRST_LAYER_NUMBERS = 100 + 32  # in the body: after the network's record and the layer's name
COUNT_ALLOCATIONS = """
#include <stdio.h>
void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t), *__libc_calloc(size_t, size_t);
static _Atomic int count;
void* malloc(size_t size) { return count++, __libc_malloc(size); }
void* calloc(size_t n, size_t size) { return count++, __libc_calloc(n, size); }
void* aligned_alloc(size_t step, size_t size) { return count++, __libc_memalign(step, size); }
int posix_memalign(void** to, size_t step, size_t n) { return !(*to = aligned_alloc(step, n)); }
__attribute__((destructor)) static void report(void) { fprintf(stderr, "%d", count); }
"""


@pytest.fixture
def classify(tmp_path):
    (tmp_path / "photo.ppm").write_bytes(f"P6 {SIDE} {SIDE} 255\n".encode() + PIXELS.tobytes())

    def run(weights, *options, photo="photo.ppm", **environment):
        (tmp_path / "net.weights").write_bytes(weights)
        command = [CLASSIFY, "net.weights", photo, *options]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.fixture(scope="module", params=[resnet18, mobilenetv2])
def network(request):
    return request.param(seeded("Test", SIDE))


@pytest.fixture(scope="module")
def weights():
    return weights_file.encode(mobilenetv2(seeded("Test", SIDE)))


def test_logits_and_labels_agree_with_onnx(classify, network):
    picture = ((PIXELS - weights_file.MEAN) * weights_file.SCALE).astype(np.float32)
    reference = ReferenceEvaluator(onnx_model.build(network))
    expected = reference.run(None, {"picture": picture.transpose(2, 0, 1)[None]})[0][0]
    encoded = weights_file.encode(network)
    for options in ([], ["--no-winograd"], ["--threads=1"]):
        logits = np.array(classify(encoded, "--logits", "--runs=2", *options).stdout.split(), float)
        assert np.abs(logits - expected).max() <= 1e-4 * np.abs(expected).max()

    title, *lines = classify(encoded, "--layers", "--runs=1").stdout.splitlines()
    assert "seeded" in title
    assert [int(line.split()[-1]) for line in lines[:5]] == list(np.argsort(-expected)[:5])
    names = [layer.name for layer in network.layers]
    assert [line.split()[0] for line in lines[-len(names) :]] == names


def test_a_run_allocates_nothing(classify, network, tmp_path):
    counter = tmp_path / "counter.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", counter]
    subprocess.run(build, input=COUNT_ALLOCATIONS, text=True, check=True)
    encoded = weights_file.encode(network)
    once, thrice = (
        int(classify(encoded, f"--runs={runs}", LD_PRELOAD=counter).stderr) for runs in (1, 3)
    )
    assert once == thrice > 0


@pytest.mark.parametrize("orientation", range(10))  # 0 and 9 are invalid, and mean upright
def test_a_jpeg_is_classified_as_a_viewer_shows_it(classify, weights, orientation, tmp_path):
    save_jpeg_and_upright_png(tmp_path, orientation)
    stored, upright = (
        classify(weights, *QUICK_LOGITS, photo=name).stdout
        for name in ("stored.jpg", "upright.png")
    )
    assert stored == upright != ""


def test_antialiasing_turns_fine_stripes_gray(classify, weights, tmp_path):
    def logits(pixels, *options):
        side = len(pixels)
        (tmp_path / "x.pgm").write_bytes(f"P5 {side} {side} 255\n".encode() + pixels.tobytes())
        result = classify(weights, *QUICK_LOGITS, *options, photo="x.pgm")
        return np.array(result.stdout.split(), float)

    stripes = np.tile(np.uint8([0, 255, 0]), (3 * SIDE, SIDE))
    gray = logits(np.full_like(stripes, 85))
    plain, filtered = (np.abs(logits(stripes, *o) - gray).max() for o in ([], ["--antialias"]))
    assert filtered < plain / 4


def test_threads_follow_the_cpus_and_sleep_while_a_file_is_awaited(classify, weights, tmp_path):
    info = subprocess.check_output([ROOT / "build/release/bin/kiln", "info", "--json"])
    threads = f"on {json.loads(info)['cpus']} thread(s)"
    assert threads in classify(weights, "--runs=1", "--threads=1024").stdout

    command = [CLASSIFY, "net.weights", "/dev/stdin", "--runs=1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        time.sleep(0.3)
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        workers = [task for task in tasks if task.name != str(process.pid)]
        user_ticks = [int((task / "stat").read_text().split()[13]) for task in workers]
        assert threads in process.communicate((tmp_path / "photo.ppm").read_bytes())[0].decode()
    assert max(user_ticks, default=0) <= 1


def with_first_layer(weights, field, value):
    """A wrong file with a right checksum."""
    body = bytearray(weights[HEADER_BYTES:])
    struct.pack_into("<I", body, FIRST_LAYER_NUMBERS + 4 * field, value)
    return weights_file.with_header(body)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: b"", "not a weights file"),
        (lambda good: b"<html>" + good, "not a weights file"),
        (lambda good: good[:8] + b"\x02" + good[9:], "version"),
        (lambda good: good[:-1], "checksum"),
        (lambda good: good[:5000] + bytes([good[5000] ^ 1]) + good[5001:], "checksum"),
        (lambda good: weights_file.with_header(good[HEADER_BYTES:5000]), "ends before"),
        (lambda good: with_first_layer(good, 0, 9), "unknown kind"),
        (lambda good: with_first_layer(good, 1, 2), "buffer"),
        (lambda good: with_first_layer(good, 2, 3), "shape"),
        (lambda good: with_first_layer(good, 3, 4), "buffer"),
        (lambda good: with_first_layer(good, 5, 2), "groups"),
        (lambda good: with_first_layer(good, 7, 0), "impossible size"),
    ],
)
def test_damaged_weights_are_refused(classify, weights, damage, message):
    result = classify(damage(weights))
    assert (result.returncode, result.stdout) == (1, "")
    assert "net.weights" in result.stderr and message in result.stderr


def test_bad_arguments_are_named(classify, weights):
    assert "absent.jpg: No such file" in classify(weights, photo="absent.jpg").stderr
    assert "cannot decode" in classify(weights, photo="net.weights").stderr
    assert "--runs is '0'" in classify(weights, "--runs=0").stderr


def test_no_connection_is_explained_and_leaves_no_file(tmp_path):
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": tmp_path / "empty"}
    command = [sys.executable, "-m", "export", "resnet18", tmp_path / "networks"]
    result = subprocess.run(
        command, cwd=ROOT / "examples/classify", env=environment, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "Check the network connection" in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "networks").exists()


def test_folding_equals_normalising_afterwards():
    parts = {"weight": 3, "bias": 5, "running_mean": 1, "running_var": 4}
    tensors = {f"bn1.{part}": np.float32([value]) for part, value in parts.items()}
    weights, bias = fold({"conv1.weight": np.float32([[[[2]]]]), **tensors}, "conv1")
    assert (7 * weights + bias).item() == pytest.approx((7 * 2 - 1) / 2 * 3 + 5, rel=1e-5)
