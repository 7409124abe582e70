"""Reductions, and pooling on slices, against ONNX Runtime."""

from graphs import integers
from judging import (
    assert_close,
    blank,
    call,
    draw_image_size,
    laid_out,
    onnx,
    window_fields,
)


def test_reduction(draw):
    sizes = draw.sizes(draw.size(1, 6), 1, 4)
    sizes[draw.size(0, len(sizes) - 1)] = draw.one_of(7, 40, 300, 1100)
    x, name = draw.floats(*sizes), draw.one_of("Sum", "Mean", "Max")
    mask = draw.size(1, 2**x.ndim - 1)
    answer = onnx(f"Reduce{name}", x, integers(*(i for i in range(x.ndim) if mask >> i & 1)))
    view = draw.one_of(x, draw.scattered(x))
    fields = {"reduction": f"REDUCE_{name.upper()}", "input": view, "shape": view, "axes": mask}
    output = blank(answer.shape)
    call("reduce", output=output, **fields)
    assert_close(output, answer, 0 if name == "Max" else 1e-4)


def test_pooling_of_slices(draw):
    kernel, strides, dilations = draw.sizes(2, 1, 7), draw.sizes(2, 1, 3), draw.sizes(2, 1, 2)
    pads = [draw.size(0, size - 1) for size in kernel * 2]
    channels = draw.one_of(1, draw.size(2, 20), draw.size(100, 300))
    x = draw.floats(draw.size(1, 2), channels, *draw_image_size(draw, kernel, dilations))
    pooling, layout = draw.one_of("Max", "Average"), draw.one_of("NCHW", "NHWC")
    fields = {"ceil_mode": draw.size(0, 1)}
    if pooling == "Average":
        fields["count_include_pad"] = draw.size(0, 1)
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    answer, axis = (
        laid_out(onnx(f"{pooling}Pool", x, **window, **fields), layout),
        layout.index("C"),
    )
    fields |= dict(zip(["batch", "channels", "height", "width"], x.shape, strict=True))
    fields |= {"pooling": f"POOL_{pooling.upper()}", "layout": layout}
    source, fields["input_channel_stride"] = draw.channel_slice(laid_out(x, layout), axis)
    output, fields["output_channel_stride"] = draw.channel_slice(blank(answer.shape), axis)
    window = window_fields(kernel, strides, dilations, pads)
    call("pooling", input=source, output=output, window=window, **fields)
    assert_close(output, answer, 0 if pooling == "Max" else 1e-6)
