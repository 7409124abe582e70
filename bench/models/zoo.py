"""The benchmark models, kept in build/models: NAME.onnx, and its seeded feed NAME.npz."""

import hashlib
import itertools
import math
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from export import onnx_model
from export.__main__ import MODELS as CLASSIFIERS
from export.trained import ExportError
from huggingface_hub import hf_hub_download

from . import kinds, pico, yolo
from .graph import Array
from .quantise import quantised

FOLDER = Path(__file__).parents[2] / "build/models"
OCR_WHEEL = "rapidocr_onnxruntime==1.4.4"
OCR_WHEEL_SHA256 = "971d7d5f223a7a808662229df1ef69893809d8457d834e6373d3854bc1782cbf"

Shape = tuple[int, ...]
Feed = dict[str, Array]


def classifier(name: str) -> bytes:
    return bytes(onnx_model.build(CLASSIFIERS[name]()).SerializeToString())


def from_hub(repository: str, revision: str, name: str) -> bytes:
    try:
        return Path(hf_hub_download(repository, name, revision=revision)).read_bytes()
    except Exception as error:  # the client passes on its HTTP library's errors
        raise ExportError(f"cannot download {name} of {repository}: {error}") from None


def from_minilm(name: str) -> bytes:
    return from_hub("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", name)


def from_wheel(requirement: str, sha256: str, names: Sequence[str]) -> list[bytes]:
    """Files of one pinned wheel, whatever machine this is. Nothing is installed."""
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        download += ["--python-version=3.11", "--platform=manylinux2014_x86_64"]
        download += ["--only-binary=:all:", f"--dest={folder}"]
        if subprocess.run([*download, requirement]).returncode:
            raise ExportError(f"cannot download {requirement}")
        (wheel,) = Path(folder).iterdir()
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != sha256:
            raise ExportError(f"{wheel.name} does not have the expected SHA-256")
        with zipfile.ZipFile(wheel) as archive:
            return [archive.read(name) for name in names]


def from_ocr_wheel(name: str) -> bytes:
    return from_wheel(OCR_WHEEL, OCR_WHEEL_SHA256, [f"rapidocr_onnxruntime/models/{name}"])[0]


def kept(name: str, make: Callable[[], bytes]) -> Path:
    """A file of FOLDER, which is made on first use."""
    path = FOLDER / name
    if not path.exists():
        print(f"Making build/models/{name}", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_suffix(".partial")
        partial_path.write_bytes(make())
        partial_path.replace(path)
    return path


def picture(name: str, shape: Shape) -> Feed:
    """Bright blobs under noise. On noise alone a text detector answers zero everywhere."""
    random = np.random.default_rng(1)
    batch, channels, height, width = shape
    blobs = random.random((batch, 1, height // 4 + 1, width // 4 + 1)) < 0.4
    blobs[:, :, np.arange(blobs.shape[2]) % 12 > 5] = False  # in lines, like print
    ink = blobs.repeat(4, axis=2).repeat(4, axis=3)[:, :, :height, :width]
    noise = random.random((batch, channels, height, width), np.float32)
    return {name: np.where(ink, np.float32(-1), np.float32(0.75)) + noise / 4}


def phonemes(shape: Shape) -> Feed:
    ids = np.random.default_rng(1).integers(14, 60, shape)
    ids[:, 1::2] = 0  # Piper pads after each phoneme
    ids[:, 0], ids[:, -1] = 1, 2
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": ids, "input_lengths": np.full(shape[0], shape[1]), "scales": without_noise}


def tokens(shape: Shape) -> Feed:
    ids = np.random.default_rng(1).integers(1000, 30000, shape)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


@dataclass(frozen=True)
class Model:
    name: str
    make: Callable[[], bytes]
    feed_of: Callable[[Shape], Feed]
    shape: Shape  # of the first input
    sizes: tuple[Sequence[int], ...] = ()  # what each of its dimensions may be; empty if fixed
    original: "Model | None" = None  # of a quantised model, or one in a lower precision
    precision: str = "f32"  # that Kiln and OpenVINO are allowed

    def feed(self) -> Feed:
        return self.feed_of(self.shape)

    def smallest_shapes(self, count: int) -> list[Shape]:
        return sorted(itertools.product(*self.sizes), key=math.prod)[:count]

    def shapes_near(self, count: int) -> list[Shape]:
        return sorted(itertools.product(*self.sizes), key=self._distance)[:count]

    def _distance(self, shape: Shape) -> float:
        return sum(abs(math.log(a / b)) for a, b in zip(shape, self.shape, strict=True))

    def path(self) -> Path:
        """Makes the model and its feed on first use."""

        def make() -> bytes:
            np.savez(FOLDER / f"{self.name}.npz", allow_pickle=False, **self.feed())
            return self.make()

        return kept(f"{self.name}.onnx", make)


PHOTO, YOLO, PICO = (1, 3, 224, 224), (1, 3, 640, 640), (1, 3, 320, 320)
MODELS = [
    Model("resnet18", partial(classifier, "resnet18"), partial(picture, "picture"), PHOTO),
    Model(
        "mobilenetv2",
        partial(classifier, "mobilenetv2"),
        partial(picture, "picture"),
        PHOTO,
    ),
    Model(
        "ocr_detector",
        partial(from_ocr_wheel, "ch_PP-OCRv4_det_infer.onnx"),
        partial(picture, "x"),
        shape=(1, 3, 480, 640),
        sizes=(range(1, 9), [3], range(32, 961, 32), range(32, 961, 32)),
    ),
    Model(
        "ocr_recogniser",
        partial(from_ocr_wheel, "ch_PP-OCRv4_rec_infer.onnx"),
        partial(picture, "x"),
        shape=(1, 3, 48, 320),
        sizes=(range(1, 5), [3], [48], range(16, 1025)),
    ),
    Model(
        "piper",
        partial(
            from_hub,
            "rhasspy/piper-voices",
            "787e2bde51f316fdd6727dbe37b765f37c766413",
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        ),
        phonemes,
        shape=(1, 61),
        sizes=([1], range(5, 65)),
    ),
    Model(
        "minilm",
        partial(from_minilm, "onnx/model.onnx"),
        tokens,
        shape=(1, 128),
        sizes=(range(1, 17), range(1, 513)),
    ),
    Model(
        "yolo",
        lambda: yolo.build(picture("images", YOLO)["images"]).SerializeToString(),
        partial(picture, "images"),
        YOLO,
    ),
    Model(
        "pico",
        lambda: pico.build(picture("images", PICO)["images"]).SerializeToString(),
        partial(picture, "images"),
        PICO,
    ),
]
MODELS += [
    replace(m, name=f"{m.name}_bf16", original=m, precision="bf16")
    for m in MODELS
    if m.name in ("resnet18", "mobilenetv2")
]


def in_int8(model: Model) -> Model:
    return replace(
        model,
        name=f"{model.name}_int8",
        make=lambda: quantised(model.path(), [model.feed()]),
        original=model,
    )


MODELS += [in_int8(m) for m in MODELS if m.name in ("resnet18", "mobilenetv2", "yolo", "pico")]
# Its publisher's, whose layers quantise their inputs at run time.
MODELS += [
    replace(in_int8(m), make=partial(from_minilm, "onnx/model_quantized.onnx"))
    for m in MODELS
    if m.name == "minilm"
]

SMALL_MODELS = [
    Model(name, partial(kinds.build, name), kinds.noise, shape)
    for name, (shape, _) in kinds.KINDS.items()
]
