"""What the judge's cases share: seeded draws, and calls into Kiln and ONNX Runtime."""

import numpy as np
import onnxruntime
from library import load
from onnx import TensorProto, helper

ffi, kiln = load()
C_TYPES = {np.dtype(np.float32): "float[]", np.dtype(np.uint8): "uint8_t[]"}


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def sizes(self, count, low, high):
        return self.random.integers(low, high + 1, count).tolist()

    def size(self, low, high):
        return self.sizes(1, low, high)[0]

    def one_of(self, *choices):
        return choices[self.size(0, len(choices) - 1)]

    def floats(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def pixels(self, *shape):
        return self.random.integers(0, 256, shape, np.uint8)

    def clamp(self):
        return self.one_of((-np.inf, np.inf), (0, np.inf), (-0.5, 0.75))


def constant(name):
    return getattr(kiln, f"KILN_{name}")


def call(function, first, *rest, **fields):
    """Calls kiln_f32_<function>(first, &fields, rest...)."""
    entry = getattr(kiln, f"kiln_f32_{function}")
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = ffi.from_buffer(C_TYPES[value.dtype], value)
        elif name == "clamp":
            fields[name] = ffi.new("kiln_clamp*", value)
    status = entry(first, ffi.new(ffi.typeof(entry).args[1], fields), *rest)
    assert status == kiln.KILN_OK, ffi.string(kiln.kiln_last_error())


def run(function, shape, handle=ffi.NULL, **fields):
    output = np.full(shape, np.nan, np.float32)
    call(function, handle, output=output, **fields)
    return output


def run_layer(name, desc, shape, **args):
    layer = ffi.new(f"kiln_f32_{name}**")
    call(f"{name}_create", ffi.NULL, layer, **desc)
    output = run(f"{name}_run", shape, layer[0], **args)
    getattr(kiln, f"kiln_f32_{name}_destroy")(layer[0])
    return output


def onnx(operator, *inputs, **attributes):
    feed = {f"x{i}": np.asarray(value, np.float32) for i, value in enumerate(inputs)}
    *sources, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*feed, "y"]
    )
    node = helper.make_node(operator, list(feed), ["y"], **attributes)
    graph = helper.make_graph([node], operator, sources, [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def laid_out(planar, layout):
    return np.ascontiguousarray(planar if layout == "NCHW" else np.moveaxis(planar, 1, -1))


def assert_close(got, answer, bound=1e-5):
    np.testing.assert_allclose(got, answer, rtol=0, atol=bound * max(np.abs(answer).max(), 1))


def window_fields(kernel, strides, dilations, pads):
    pairs = {"kernel": kernel, "stride": strides, "dilation": dilations}
    axes = list(enumerate(["height", "width"]))
    fields = {f"{name}_{axis}": pair[i] for name, pair in pairs.items() for i, axis in axes}
    return fields | dict(zip(["pad_top", "pad_left", "pad_bottom", "pad_right"], pads, strict=True))


def draw_image_size(draw, kernel, dilations):
    return [(k - 1) * d + draw.size(1, 20) for k, d in zip(kernel, dilations, strict=True)]
