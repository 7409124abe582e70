"""Windows that do not fit their input, where ONNX Runtime has ways of its own."""

import pytest
from builder import Builder
from sessions import checked


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
def test_a_pooling_window_may_outgrow_its_input(operator, attributes, ceil_mode):
    b = Builder()
    window = {"kernel_shape": [6, 4], "strides": [3, 2], "pads": [1, 0, 0, 0]}
    x = b.input("x", [1, 5, "height", "width"])
    model = b.model(getattr(b, operator)(x, ceil_mode=ceil_mode, **window, **attributes))
    feeds = [{"x": b.floats(1, 5, height, width)} for height in (2, 3, 4, 9) for width in (2, 3, 9)]
    assert checked(model, *feeds).steps().count(operator) == 1


@pytest.mark.parametrize("side", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("stride", "is_left"), [(2, False), (3, True), (4, True)])
def test_automatic_padding_that_would_be_negative_is_left(side, stride, is_left):
    b = Builder()
    model = b.model(
        b.conv(b.input("x", [1, 4, 24, 24]), 4, 4, 1, strides=[stride] * 2, auto_pad=side)
    )
    assert ("Conv" in checked(model, {"x": b.floats(1, 4, 24, 24)}).left()) == is_left
