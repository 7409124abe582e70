"""Every operator against ONNX Runtime or OpenCV, on seeded random cases. See scripts/judge."""

import cv2
import numpy as np
import onnxruntime
import pytest
from library import load
from onnx import TensorProto, helper

ffi, kiln = load()
C_TYPES = {np.dtype(np.float32): "float[]", np.dtype(np.uint8): "uint8_t[]"}
FORMATS = {"GRAY": 1, "RGB": 3, "BGR": 3, "RGBA": 4, "BGRA": 4}
cv2.setNumThreads(1)
pytestmark = pytest.mark.parametrize("seed", range(100))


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


@pytest.fixture
def draw(seed):
    return Draw(seed)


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


@pytest.mark.parametrize("kind", ["any", "pointwise", "depthwise", "winograd"])
def test_convolution(draw, kind):
    kernel, pads = draw.sizes(2, 1, 5), draw.sizes(4, 0, 4)
    strides, dilations = draw.sizes(2, 1, 3), draw.sizes(2, 1, 3)
    groups, inputs, outputs, tile = draw.one_of(1, 1, 2, 5), draw.size(1, 20), draw.size(1, 20), 0
    if kind == "pointwise":
        kernel, strides, pads = [1, 1], [1, 1], [0] * 4
    elif kind == "depthwise":
        kernel, strides, dilations = [draw.one_of(3, 5, 7)] * 2, [draw.size(1, 2)] * 2, [1, 1]
        groups, inputs, outputs = draw.size(1, 40), 1, draw.one_of(1, 1, 2, 3)
        pads = draw.sizes(4, 0, kernel[0] // 2)
    elif kind == "winograd":
        kernel, strides, dilations, groups = [draw.size(2, 7)] * 2, [1, 1], [1, 1], 1
        tile = draw.size(2, 9 - kernel[0])
    batch, (height, width) = draw.size(1, 2), draw_image_size(draw, kernel, dilations)
    x = draw.floats(batch, groups * inputs, height, width)
    weights, bias = draw.floats(groups * outputs, inputs, *kernel), draw.floats(groups * outputs)
    sums = onnx(
        "Conv", x, weights, bias, group=groups, strides=strides, dilations=dilations, pads=pads
    )
    residual, clamp = draw.floats(*sums.shape), draw.clamp()
    layout, order = draw.one_of("NCHW", "NHWC"), draw.one_of("OIHW", "OHWI")
    answer = laid_out(np.clip(sums + residual, *clamp), layout)

    desc = window_fields(kernel, strides, dilations, pads) | {
        "layout": constant(layout),
        "input_channels": groups * inputs,
        "output_channels": groups * outputs,
        "groups": groups,
        "weights": laid_out(weights, "NCHW" if order == "OIHW" else "NHWC"),
        "weight_layout": constant(order),
        "bias": bias,
        "clamp": clamp,
        "winograd_tile": tile,
    }
    args = {"input": laid_out(x, layout), "residual": laid_out(residual, layout)}
    got = run_layer("conv2d", desc, answer.shape, batch=batch, height=height, width=width, **args)
    np.testing.assert_allclose(got, answer, rtol=0, atol=5e-5 * max(np.abs(sums).max(), 1))


def test_fully_connected(draw):
    batch, inputs, outputs = draw.size(1, 9), draw.size(1, 200), draw.size(1, 200)
    x, weights, bias = (
        draw.floats(batch, inputs),
        draw.floats(outputs, inputs),
        draw.floats(outputs),
    )
    desc = {"input_channels": inputs, "output_channels": outputs, "weights": weights, "bias": bias}
    got = run_layer("fully_connected", desc, (batch, outputs), batch=batch, input=x)
    assert_close(got, onnx("Gemm", x, weights, bias, transB=1))


def image_sizes(x):
    return dict(zip(["batch", "channels", "height", "width"], x.shape, strict=True))


def test_transposition(draw):
    planar = draw.floats(draw.size(1, 3), *draw.sizes(3, 1, 20))
    tensors = {"NCHW": planar, "NHWC": onnx("Transpose", planar, perm=[0, 2, 3, 1])}
    source, target = draw.one_of(("NCHW", "NHWC"), ("NHWC", "NCHW"))
    fields = image_sizes(planar) | {"input_layout": constant(source), "input": tensors[source]}
    assert_close(run("transpose", tensors[target].shape, **fields), tensors[target], 0)


def test_pooling(draw):
    kernel, strides, dilations = draw.sizes(2, 1, 4), draw.sizes(2, 1, 3), draw.sizes(2, 1, 2)
    pads = [draw.size(0, size - 1) for size in kernel * 2]
    x = draw.floats(draw.size(1, 2), draw.size(1, 20), *draw_image_size(draw, kernel, dilations))
    pooling, layout = draw.one_of("Max", "Average"), draw.one_of("NCHW", "NHWC")
    modes = {"ceil_mode": draw.size(0, 1)}
    if pooling == "Average":
        modes["count_include_pad"] = draw.size(0, 1)
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    answer = laid_out(onnx(f"{pooling}Pool", x, **window, **modes), layout)
    fields = image_sizes(x) | window_fields(kernel, strides, dilations, pads) | modes
    fields |= {"pooling": constant(f"POOL_{pooling.upper()}"), "layout": constant(layout)}
    assert_close(run("pool2d", answer.shape, input=laid_out(x, layout), **fields), answer)


def test_global_average_pooling(draw):
    x, layout = draw.floats(draw.size(1, 3), *draw.sizes(3, 1, 20)), draw.one_of("NCHW", "NHWC")
    answer = onnx("GlobalAveragePool", x)
    fields = image_sizes(x) | {"layout": constant(layout), "input": laid_out(x, layout)}
    assert_close(run("global_average_pool", answer.shape, **fields), answer)


def draw_channels(draw):
    x = draw.floats(draw.size(1, 9), draw.size(1, 40), draw.one_of(1, draw.size(2, 70)))
    return x, dict(zip(["outer", "channels", "inner"], x.shape, strict=True))


def test_scale(draw):
    (x, sizes), clamp = draw_channels(draw), draw.clamp()
    scale, bias = draw.floats(2, x.shape[1])
    statistics = np.zeros_like(bias), np.ones_like(bias)
    answer = np.clip(onnx("BatchNormalization", x, scale, bias, *statistics, epsilon=0.0), *clamp)
    assert_close(
        run("scale", x.shape, input=x, scale=scale, bias=bias, clamp=clamp, **sizes), answer
    )


def test_softmax(draw):
    x, sizes = draw_channels(draw)
    x *= draw.one_of(1, 10, 1000)
    assert_close(run("softmax", x.shape, input=x, **sizes), onnx("Softmax", x, axis=1))


def test_binary(draw):
    a, sizes = draw_channels(draw)
    op = draw.one_of("ADD", "SUBTRACT", "MULTIPLY", "MINIMUM", "MAXIMUM")
    operand, shape = draw.one_of(("TENSOR", a.shape), ("SCALAR", [1]), ("CHANNEL", [a.shape[1], 1]))
    b = draw.floats(*shape)
    fields = sizes | {"op": constant(op), "operand": constant(f"OPERAND_{operand}")}
    assert_close(run("binary", a.shape, a=a, b=b, **fields), onnx(op[:3].title(), a, b), 0)


def test_unary(draw):
    x = draw.floats(draw.size(1, 200)) * draw.one_of(1, 8, 100)
    op, answer, fields = draw.one_of(
        ("CLAMP", lambda: onnx("Clip", x, -0.5, 6), {"clamp": (-0.5, 6)}),
        ("LEAKY_RELU", lambda: onnx("LeakyRelu", x, alpha=0.1), {"slope": 0.1}),
        ("HARDSWISH", lambda: onnx("HardSwish", x), {}),
        ("SIGMOID", lambda: onnx("Sigmoid", x), {}),
        ("SILU", lambda: x * onnx("Sigmoid", x), {}),
        ("TANH", lambda: onnx("Tanh", x), {}),
        ("GELU", lambda: onnx("Gelu", x), {}),
    )
    got = run("unary", x.shape, op=constant(op), count=x.size, input=x, **fields)
    np.testing.assert_allclose(got, answer(), rtol=1e-5, atol=1e-5)


def draw_picture(draw, name):
    """A crop of a wider picture, the fields that describe it, and OpenCV's RGB or BGR of it."""
    height, width = draw.size(1, 30), draw.size(1, 70)
    if name in FORMATS:
        frame = draw.pixels(height, width + draw.size(0, 5), FORMATS[name])
    else:
        height, width = 2 * height, 2 * width
        frame = draw.pixels(height * 3 // 2, width + 2 * draw.size(0, 2), 1)
        frame[:height] = np.clip(frame[:height], 16, 235)
    order = draw.one_of("RGB", "BGR")
    picture = frame[:, :width]
    if name != order:
        code = f"{name}2{order}" if name in FORMATS else f"YUV2{order}_{name}"
        picture = cv2.cvtColor(picture, getattr(cv2, f"COLOR_{code}"))
    fields = {"pixels": frame, "width": width, "height": height, "row_stride": frame.strides[0]}
    return picture, fields | {"format": constant(name), "order": constant(f"ORDER_{order}")}


def test_image_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS))
    mean, scale, layout = 128 * draw.floats(3), draw.floats(3), draw.one_of("NCHW", "NHWC")
    blob = cv2.dnn.blobFromImage(picture.astype(np.float32), mean=mean.tolist())
    answer = laid_out(blob * scale[:, None, None], layout)
    fields |= {"mean": mean, "scale": scale, "layout": constant(layout)}
    assert_close(run("image_to_tensor", answer.shape, **fields), answer, 1e-6)


def test_camera_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS, "NV12", "NV21"))
    size, layout = draw.sizes(2, 1, 60), draw.one_of("NCHW", "NHWC")
    answer = laid_out(cv2.dnn.blobFromImage(cv2.resize(picture, size)), layout)
    fields |= {"output_width": size[0], "output_height": size[1], "layout": constant(layout)}
    got = run("camera_to_tensor", answer.shape, **fields)
    np.testing.assert_allclose(got.round(), answer, rtol=0, atol=1)
