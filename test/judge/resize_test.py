"""Resizing against ONNX Runtime."""

import numpy as np
import pytest
from graphs import Constant, integers
from judging import assert_close, blank, call, laid_out, onnx

COORDINATES = [
    *["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
    *["tf_half_pixel_for_nn", "tf_crop_and_resize"],
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def by_onnx(x, sizes, scales, crop, mode, coordinates, rounding):
    roi = Constant([0, 0, *crop[:2], 1, 1, *crop[2:]]) if "crop" in coordinates else None
    target = [Constant([1, 1, *scales])] if any(scales) else [None, integers(*x.shape[:2], *sizes)]
    modes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    return onnx("Resize", x, roi, *target, mode=mode, extrapolation_value=-7.0, **modes)


def fields_of(x, answer, scales, crop, mode, coordinates, rounding):
    names = ["batch", "channels", "height", "width", "output_height", "output_width"]
    names += ["scale_height", "scale_width", "crop_top", "crop_left", "crop_bottom", "crop_right"]
    fields = dict(zip(names, [*x.shape, *answer.shape[2:], *scales, *crop], strict=True))
    rounding = "ROUND_" + rounding.removeprefix("round_").upper()
    modes = {"mode": f"RESIZE_{mode.upper()}", "coordinates": coordinates.upper()}
    return fields | modes | {"rounding": rounding, "outside": -7}


def test_resize(draw):
    x = draw.floats(draw.size(1, 2), draw.one_of(1, draw.size(2, 40)), *draw.sizes(2, 2, 30))
    factors = [draw.one_of(0.5, 0.6, 1.5, 1.7, 2, 3, 4, 8) for _ in range(2)]
    scales = draw.one_of([0, 0], factors)
    sizes = [size + draw.one_of(1 - size, -1, draw.size(1, 50)) for size in x.shape[2:]]
    crop = (draw.floats(4) * 0.7 + 0.5).tolist()
    modes = draw.one_of("nearest", "linear"), draw.one_of(*COORDINATES), draw.one_of(*ROUNDINGS)
    answer = by_onnx(x, sizes, scales, crop, *modes)
    layout = draw.one_of("NCHW", "NHWC")
    axis, fields = layout.index("C"), fields_of(x, answer, scales, crop, *modes)
    source, fields["input_channel_stride"] = draw.channel_slice(laid_out(x, layout), axis)
    answer = laid_out(answer, layout)
    output, fields["output_channel_stride"] = draw.channel_slice(blank(answer.shape), axis)
    call("resize2d", layout=layout, input=source, output=output, **fields)
    assert_close(output, answer, 0 if modes[0] == "nearest" else 1e-6)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_ties_fall_the_same_way(coordinates, rounding):
    """Each value is its own index. Small ratios put many samples on, or next to, a border."""
    pairs = [(size, outputs) for size in range(1, 31) for outputs in range(1, 43, 1 + size % 3)]
    pairs = [pair for pair in pairs if pair[0] != pair[1]]
    modes, crop = ("nearest", coordinates, rounding), [0.25, 0, 0.75, 1]
    moved_by_rounding = [(14, 1), (14, 19), (7, 2), (7, 38), (40, 12), (38, 41), (44, 13)]
    axes = pairs[::4] + moved_by_rounding, pairs[::-4] + moved_by_rounding
    for (height, rows), (width, columns) in zip(*axes, strict=True):
        x = np.arange(height * width, dtype=np.float32).reshape(1, 1, height, width)
        answer = by_onnx(x, [rows, columns], [0, 0], crop, *modes)
        output = blank(answer.shape)
        call("resize2d", input=x, output=output, **fields_of(x, answer, [0, 0], crop, *modes))
        np.testing.assert_array_equal(output, answer, f"{height}x{width} to {rows}x{columns}")
