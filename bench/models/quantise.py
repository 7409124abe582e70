"""Int8 forms of the models, made as a user would make them."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization

from .graph import Array

PER_CHANNEL_OPSET = 13


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[dict[str, Array]]) -> None:
        self.feeds = list(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return self.feeds.pop() if self.feeds else None


def quantised(original: Path, feeds: list[dict[str, Array]]) -> bytes:
    """uint8 activations and int8 weights with a scale for each channel: the peers' fastest."""
    with tempfile.TemporaryDirectory() as folder:
        folded, result = Path(folder, "folded.onnx"), Path(folder, "int8.onnx")
        model = onnx.load(original)
        if model.opset_import[0].version < PER_CHANNEL_OPSET:
            original = Path(folder, "converted.onnx")
            onnx.save(onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET), original)
        quantization.quant_pre_process(original, folded, skip_symbolic_shape=True)
        activations = quantization.QuantType.QUInt8
        quantization.quantize_static(
            folded, result, _Samples(feeds), per_channel=True, activation_type=activations
        )
        return result.read_bytes()
