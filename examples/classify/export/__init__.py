"""Writes networks as weights files for examples/classify, and as the equivalent ONNX models."""
