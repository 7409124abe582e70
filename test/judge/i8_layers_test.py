"""The operators on bytes that have no weights, against their formulas in NumPy, bit for bit."""

import numpy as np
import pytest
from calls import ffi, kiln, struct_for, succeed
from graphs import Node, activated, evaluate
from image_test import FORMATS, draw_picture
from judging import call, draw_image_size, laid_out, run, window_fields
from levels import Quantisation, bytes_slice, draw_quantisation
from numpy.lib.stride_tricks import sliding_window_view
from resize_test import COORDINATES, ROUNDINGS, by_onnx, fields_of

OPERATIONS = {"ADD": np.add, "SUBTRACT": np.subtract, "MULTIPLY": np.multiply}
pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value|divide by zero)")


def check(draw, function, x, source, answer, target, **fields):
    """Calls an operator on images, from one slice of channels to another."""
    x, fields["input_channel_stride"] = bytes_slice(draw, x)
    output, fields["output_channel_stride"] = bytes_slice(draw, ~answer)
    fields |= {"input_quantisation": source, "output_quantisation": target}
    call(function, input=x, output=output, **fields)
    np.testing.assert_array_equal(output, answer)


def check_broadcast(op, a, b, quantisations, clamp=None, scatter=lambda tensor: tensor):
    qa, qb, target = quantisations
    answer = target.quantise(OPERATIONS[op](qa.dequantise(a), qb.dequantise(b)))
    answer = np.asarray(answer.clip(*clamp) if clamp else answer, target.dtype)
    a, b, output = scatter(a), scatter(b), scatter(np.array(~answer))
    output = output[(*(slice(None, None, -1 if s < 0 else 1) for s in output.strides), ...)]
    output[...] = ~answer
    fields = {"a": a, "a_shape": a, "a_quantisation": qa, "b": b, "b_shape": b}
    fields |= {"b_quantisation": qb, "output_quantisation": target, "clamp": clamp and [clamp]}
    call("i8_broadcast", op=op, output=output, output_strides=output, **fields)
    np.testing.assert_array_equal(output, answer)


def test_broadcast(draw):
    shape = [draw.one_of(draw.size(1, 5), draw.size(1, 40)) for _ in range(draw.size(0, 2))]
    shape.append(draw.size(1, 150))
    shapes = [[draw.one_of(size, size, 1) for size in shape][draw.one_of(0, 0, 1) :] for _ in "ab"]
    qs = [draw_quantisation(draw) for _ in range(3)]
    a, b = (q.draw(draw, *sizes) for q, sizes in zip(qs, shapes, strict=False))
    clamp = draw.one_of(None, sorted(qs[2].draw(draw, 2).tolist()))
    scatter = draw.one_of(draw.scattered, lambda tensor: tensor)
    check_broadcast(draw.one_of(*OPERATIONS), a, b, qs, clamp, scatter)


def test_every_pair_of_bytes(draw):
    """The kernels estimate first, and must notice each result that is close to a tie."""
    qs = [draw_quantisation(draw) for _ in range(3)]
    a, b = (np.ascontiguousarray(x) for x in np.meshgrid(qs[0].every(), qs[1].every()))
    for op in OPERATIONS:
        check_broadcast(op, a, b, qs)


def test_requantise(draw):
    source, target = draw_quantisation(draw, may_be_zero=True), draw_quantisation(draw)
    x = np.resize(source.every(), (draw.size(4, 9), draw.size(1, 200)))
    answer = target.quantise(source.dequantise(x))
    x, input_stride = bytes_slice(draw, x)
    output, output_stride = bytes_slice(draw, ~answer)
    fields = {"rows": len(x), "length": x.shape[1], "input_quantisation": source}
    fields |= {"input_stride": input_stride, "output_stride": output_stride}
    call("i8_requantise", input=x, output=output, output_quantisation=target, **fields)
    np.testing.assert_array_equal(output, answer)


def test_any_activation_is_a_table(draw):
    source, target = (Quantisation(draw.one_of("I8", "U8"), s, 100) for s in (0.03, 0.02))
    steps = draw.activations() or [draw.one_of("EXP", "LOGARITHM", "SQRT", "RSQRT")]
    given = struct_for("activate", activations=steps)
    table = np.zeros(256, np.uint8)
    pointer = ffi.cast("uint8_t*", table.ctypes.data)
    succeed(kiln.kiln_i8_tabulate(given.activations, source.struct(), target.struct(), pointer))
    x = np.resize(source.every(), (draw.size(4, 9), draw.size(64, 200)))
    output, stride = bytes_slice(draw, x)
    fields = {"rows": len(x), "length": x.shape[1], "input_stride": stride, "output_stride": stride}
    call("i8_lookup", bytes=table, input=output, output=output, **fields)
    numbers = evaluate(activated(Node("Identity", source.dequantise(x)), steps))
    # ONNX Runtime's functions are approximate, so next to a tie either side will do.
    low, high = (target.quantise(numbers + np.float32(error)) for error in (-1e-5, 1e-5))
    got = output.view(target.dtype)
    assert ((low <= got) & (got <= high)).all()


def windows_of(x, window, outputs, padding):
    """[image][y][x][channel][taps down][taps across], for any number of outputs."""
    kernel, strides, dilations, pads = window
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    x = np.pad(x, [(0, 0), (pads[0], 9), (pads[1], 9), (0, 0)], constant_values=padding)
    every = sliding_window_view(x, spans, (1, 2))[..., :: dilations[0], :: dilations[1]]
    return every[:, :: strides[0], :: strides[1]][:, : outputs[0], : outputs[1]]


def average(sums, counts, source, target):
    factor = np.float32(source.scale) / (np.float32(target.scale) * np.float32(counts))
    return target.round(sums.astype(np.float32) * factor)


def test_pooling(draw):
    kernel, strides, dilations = draw.sizes(2, 1, 4), draw.sizes(2, 1, 3), draw.sizes(2, 1, 2)
    pads = [draw.size(0, size - 1) for size in kernel * 2]
    window, source = (kernel, strides, dilations, pads), draw_quantisation(draw)
    target = draw.one_of(source, draw_quantisation(draw))
    x = source.draw(
        draw, draw.size(1, 2), *draw_image_size(draw, kernel, dilations), draw.size(1, 80)
    )
    fields = dict(zip(["batch", "height", "width", "channels"], x.shape, strict=True))
    fields |= {"window": window_fields(*window), "ceil_mode": draw.size(0, 1)}
    sizes = ffi.new("size_t[2]")
    succeed(kiln.kiln_i8_pooling_output_size(struct_for("i8_pooling", **fields), sizes, sizes + 1))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    planar = np.moveaxis(x, -1, 1)
    maxima = evaluate(Node("MaxPool", planar, ceil_mode=fields["ceil_mode"], **attributes))
    answer = target.quantise(source.dequantise(laid_out(maxima, "NHWC")))
    assert tuple(sizes) == answer.shape[1:3]
    check(draw, "i8_pooling", x, source, answer, target, pooling="POOL_MAX", **fields)

    counts_pad = fields["count_include_pad"] = draw.size(0, 1)
    counted = np.pad(np.ones(x.shape[1:3]), [pads[::2], pads[1::2]], constant_values=counts_pad)
    counts = windows_of(counted[None, ..., None], (*window[:3], [0, 0]), sizes, 0).sum((-2, -1))
    sums = windows_of(source.centred(x), window, sizes, 0).sum((-2, -1))
    answer = average(sums, counts, source, target)
    check(draw, "i8_pooling", x, source, answer, target, pooling="POOL_AVERAGE", **fields)


def test_global_average_pooling(draw):
    source, target = draw_quantisation(draw, may_be_zero=True), draw_quantisation(draw)
    x = source.draw(draw, draw.size(1, 3), *draw.sizes(2, 1, 20), draw.size(1, 150))
    answer = average(source.centred(x).sum((1, 2)), x.shape[1] * x.shape[2], source, target)
    fields = dict(zip(["batch", "height", "width", "channels"], x.shape, strict=True))
    check(draw, "i8_global_average_pool", x, source, answer, target, **fields)


def draw_resizing(draw, source, mode):
    """Bytes in NHWC, ONNX Runtime's answer for the numbers that they stand for, and the fields."""
    x = source.draw(draw, draw.size(1, 2), draw.one_of(1, draw.size(2, 80)), *draw.sizes(2, 2, 20))
    sizes = [size + draw.one_of(1 - size, -1, draw.size(1, 30)) for size in x.shape[2:]]
    crop = (draw.floats(4) * 0.7 + 0.5).tolist()
    modes = mode, draw.one_of(*COORDINATES), draw.one_of(*ROUNDINGS)
    numbers = by_onnx(source.dequantise(x), sizes, [0, 0], crop, *modes)
    return (
        laid_out(x, "NHWC"),
        laid_out(numbers, "NHWC"),
        fields_of(x, numbers, [0, 0], crop, *modes),
    )


def test_nearest_resize(draw):
    """It must choose the pixels that the operator on floats does, even at ties."""
    source = draw_quantisation(draw)
    target = draw.one_of(source, draw_quantisation(draw))
    x, numbers, fields = draw_resizing(draw, source, "nearest")
    numbers = run("resize2d", numbers.shape, input=source.dequantise(x), **fields)
    check(draw, "i8_resize2d", x, source, target.quantise(numbers), target, **fields)


def test_linear_resize(draw):
    """The weights have errors of their own, so next to a tie either side will do."""
    source, target = (draw_quantisation(draw)._replace(scale=scale) for scale in (0.05, 0.06))
    x, numbers, fields = draw_resizing(draw, source, "linear")
    low, high = (target.quantise(numbers + np.float32(error)) for error in (-1e-4, 1e-4))
    got = ~low
    fields |= {"input_quantisation": source, "output_quantisation": target}
    call("i8_resize2d", input=x, output=got, **fields)
    assert ((low <= got) & (got <= high)).all()


def test_image_to_tensor(draw):
    picture, fields = draw_picture(draw, draw.one_of(*FORMATS))
    mean, scale = 128 + 50 * draw.floats(3), draw.floats(3) / 30
    target, layout = draw_quantisation(draw), draw.one_of("NCHW", "NHWC")
    answer = laid_out(np.moveaxis(target.quantise((picture - mean) * scale), -1, 0)[None], layout)
    output = ~answer
    fields |= {"mean": mean, "scale": scale, "layout": layout, "output_quantisation": target}
    call("i8_image_to_tensor", output=output, **fields)
    np.testing.assert_array_equal(output, answer)
