"""ResNet-18's trained weights and ImageNet's labels, from Hugging Face."""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from .networks import CLASSES, Floats, Network

WEIGHTS_REPOSITORY = "timm/resnet18.a1_in1k"
LABELS_REPOSITORY = "microsoft/resnet-50"  # timm's repository names no classes
REVISIONS = {
    WEIGHTS_REPOSITORY: "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    LABELS_REPOSITORY: "34c2154c194f829b11125337b98c8f5f9965ff19",
}
BATCH_NORM_EPSILON = 1e-5


class ExportError(Exception):
    """A file cannot be had, or is not what it should be."""


def _download(repository: str, name: str) -> Path:
    try:
        return Path(hf_hub_download(repository, name, revision=REVISIONS[repository]))
    except Exception as error:  # the client passes on its HTTP library's errors
        raise ExportError(
            f"cannot download {name} of {repository} from huggingface.co. Check the network "
            f"connection, or use --model mobilenetv2, which needs none.\n  ({error})"
        ) from None


def fold(tensors: dict[str, Floats], name: str) -> tuple[Floats, Floats]:
    """A layer's weights and bias, with the batch normalisation that follows it folded in."""
    weights = tensors[f"{name}.weight"]
    if f"{name}.bias" in tensors:
        return weights, tensors[f"{name}.bias"]
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    gain, shift, mean, variance = (
        tensors[f"{norm}.{part}"].astype(np.float64)
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
    folded = (weights * scale[:, None, None, None]).astype(np.float32)
    # Kiln flushes subnormal weights itself; this spares whoever runs the ONNX model too.
    folded[np.abs(folded) < np.finfo(np.float32).tiny] = 0
    return folded, (shift - mean * scale).astype(np.float32)


def trained() -> Network:
    """An empty network whose layers get ResNet-18's weights."""
    path = _download(WEIGHTS_REPOSITORY, "model.safetensors")
    try:
        tensors = load_file(path)
        path = _download(LABELS_REPOSITORY, "config.json")
        names = json.loads(path.read_bytes())["id2label"]
    except (SafetensorError, ValueError) as error:
        raise ExportError(
            f"{path.resolve()} is damaged; delete it and try again ({error})"
        ) from None
    labels = [names[str(index)] for index in range(CLASSES)]
    return Network(f"ResNet-18 ({WEIGHTS_REPOSITORY})", lambda name, _: fold(tensors, name), labels)
