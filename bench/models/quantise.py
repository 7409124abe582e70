"""Int8 forms of the models, made as a user would make them."""

import tempfile
from pathlib import Path

from onnxruntime import quantization

from .graph import Array


class _OneFeed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feed: dict[str, Array]) -> None:
        self.feeds = [feed]

    def get_next(self) -> dict[str, Array] | None:
        return self.feeds.pop() if self.feeds else None


def quantised(original: Path, feed: dict[str, Array]) -> bytes:
    """uint8 activations and int8 weights with a scale for each channel: the peers' fastest."""
    with tempfile.TemporaryDirectory() as folder:
        folded, result = Path(folder, "folded.onnx"), Path(folder, "int8.onnx")
        quantization.quant_pre_process(original, folded, skip_symbolic_shape=True)
        activations = quantization.QuantType.QUInt8
        quantization.quantize_static(
            folded, result, _OneFeed(feed), per_channel=True, activation_type=activations
        )
        return result.read_bytes()
