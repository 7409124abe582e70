"""Races single operators against ONNX Runtime, memcpy and the FMA peak, on one core."""
