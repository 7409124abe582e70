"""Kiln for Python: `kiln.onnxruntime` runs ONNX models, and `python -m kiln` measures them."""

from . import onnxruntime

__all__ = ["onnxruntime"]
