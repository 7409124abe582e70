"""OpenVINO, through a model of one layer in NHWC, which it runs without changing the layout."""

import functools
import sys
from typing import Any

import numpy as np

from .layers import Layer, layer_data
from .race import Entrant, python_timer

SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",
    "INFERENCE_NUM_THREADS": 1,
    "PERFORMANCE_HINT": "LATENCY",
    "ENABLE_CPU_PINNING": False,  # it would pin the thread that the others run on
}
IDLE = Layer("pointwise", 1, 1, 1, 1, 1, 1)  # its time is that of a call from Python


def _request(layer: Layer) -> Any:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports its use
    import openvino
    from openvino import opset13 as ops

    data = layer_data(layer)
    image = data.input.transpose(1, 2, 0)
    source = ops.parameter([1, *image.shape], np.float32)
    planes = ops.transpose(source, np.array([0, 3, 1, 2]))
    convolve = ops.group_convolution if layer.groups > 1 else ops.convolution
    weights = ops.constant(data.weights[:, None] if layer.groups > 1 else data.weights)
    pads = [layer.kernel // 2] * 2
    sums = convolve(planes, weights, [layer.stride] * 2, pads, pads, [1, 1])
    result = ops.relu(ops.add(sums, ops.constant(data.bias[None, :, None, None])))
    model = openvino.Model([ops.transpose(result, np.array([0, 2, 3, 1]))], [source])
    request = openvino.Core().compile_model(model, "CPU", SETTINGS).create_infer_request()
    request.get_input_tensor().data[0] = image
    return request


def convolution(layer: Layer) -> Entrant:
    """Its output is HWC. Its time leaves out that of calling it, which a model pays only once."""
    request = _request(layer)
    busy, idle = (
        python_timer(functools.partial(each.infer, share_outputs=True))
        for each in (request, _request(IDLE))
    )

    def time_slice(calls: int, seconds: float) -> float:
        whole = busy(calls, seconds)
        return max(whole - idle(20, 0), whole / 10)

    return Entrant("OpenVINO", time_slice, lambda: np.asarray(request.get_output_tensor().data[0]))
