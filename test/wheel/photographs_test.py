"""ResNet-18 with trained weights, quantised as the manual says, on scikit-image's photographs."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
from export.trained import trained
from outside import run
from PIL import Image, ImageOps

from models.quantise import quantised
from models.zoo import MODELS, from_wheel

WHEEL = "scikit-image==0.25.2", "24cc986e1f4187a12aa319f777b36008764e856e5013666a4a83f8df083c2641"
SAMPLES = ["astronaut.png", "motorcycle_right.png", "rocket.jpg", "coins.png", "brick.png"]
SUBJECTS = {
    "chelsea.png": "cat",
    "coffee.png": "espresso",
    "camera.png": "tripod",
    "motorcycle_left.png": "mo",
}
CLASSIFY = """if True:
    import kiln, numpy
    session = kiln.onnxruntime.session("int8.onnx", threads=1, report="report.jsonl")
    logits = [session.run(None, {"picture": each})[0] for each in numpy.load("pictures.npy")]
    numpy.save("logits.npy", numpy.concatenate(logits))"""


def as_input(photograph):
    pixels = np.array(ImageOps.fit(Image.open(io.BytesIO(photograph)).convert("RGB"), (224, 224)))
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return normalised.astype(np.float32).transpose(2, 0, 1)[None]


def stock_logits(model, pictures):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"picture": each})[0] for each in pictures])


def test_resnet18_in_int8_names_photographs_as_in_float32(newest):
    files = from_wheel(*WHEEL, [f"skimage/data/{name}" for name in [*SAMPLES, *SUBJECTS]])
    inputs = [as_input(each) for each in files]
    samples, pictures = inputs[: len(SAMPLES)], inputs[len(SAMPLES) :]
    (original,) = (model.path() for model in MODELS if model.name == "resnet18")
    Path("int8.onnx").write_bytes(quantised(original, [{"picture": each} for each in samples]))
    np.save("pictures.npy", pictures)

    run(newest, "-c", CLASSIFY)
    events = [json.loads(line) for line in Path("report.jsonl").read_text().splitlines()]
    assert not [event for event in events if event["event"] == "left"]
    steps = [event["kind"] for event in events if event["event"] == "step"]
    assert steps.count("QuantizeLinear") == steps.count("DequantizeLinear") == 1

    logits, exact = np.load("logits.npy"), stock_logits(original, pictures)
    assert logits.argmax(axis=1).tolist() == exact.argmax(axis=1).tolist()
    labels = trained().labels
    for row, subject in zip(logits, SUBJECTS.values(), strict=True):
        assert subject in labels[row.argmax()]
    stocks_error = np.abs(stock_logits("int8.onnx", pictures) - exact).mean()
    assert np.abs(logits - exact).mean() <= 1.1 * stocks_error

    run(newest, "-c", CLASSIFY, KILN_MAX_ISA="sse2")
    assert np.array_equal(np.load("logits.npy"), logits)
