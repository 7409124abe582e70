"""Whole models: Kiln's plug-in beside stock ONNX Runtime and OpenVINO."""
