"""What the judge's cases share: seeded draws, and calls into Kiln and ONNX Runtime."""

import numpy as np
from calls import bind, constant, create, entry, ffi, kiln, struct_for, succeed
from graphs import Node, evaluate

__all__ = ["constant", "ffi", "kiln"]  # the cases take these from here too

# Those that take any finite value.
ACTIVATIONS = [
    *["HARDSWISH", "SIGMOID", "SILU", "TANH", "GELU", "GELU_TANH", "ERF"],
    *[("CLAMP", 0, np.inf), ("CLAMP", -0.5, 0.75), ("LEAKY_RELU", 0.1)],
    *[("HARD_SIGMOID", 0.2, 0.5), ("AFFINE", 0.75, -0.25)],
]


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

    def activations(self):
        return [self.one_of(*ACTIVATIONS) for _ in range(self.one_of(0, 1, 1, 2, 3))]

    def channel_slice(self, tensor, axis=-1):
        """The same values as a slice along `axis` of a wider tensor of NaN, and its channel stride.
        One time in three the slice is the whole, and the stride is 0."""
        before, after = self.one_of((0, 0), self.sizes(2, 0, 5), self.sizes(2, 0, 40))
        pads = [(0, 0)] * tensor.ndim
        pads[axis] = (before, after)
        wide = np.pad(np.ascontiguousarray(tensor), pads, constant_values=np.nan)
        part = np.split(wide, [before, before + tensor.shape[axis]], axis)[1]
        return part, wide.shape[axis] if before + after else 0

    def scattered(self, tensor):
        """The same values, with their axes in any order in memory, with gaps, and some reversed."""
        order = self.random.permutation(tensor.ndim)
        steps = [self.one_of(1, 1, 1, 2, -1) for _ in order]
        sizes = [tensor.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        memory = np.zeros(sizes, tensor.dtype)[(*(slice(None, None, step) for step in steps), ...)]
        view = memory.transpose(np.argsort(order))
        view[...] = tensor
        return view


def blank(shape):
    """An output that fails any comparison wherever it is left unwritten."""
    return np.full(shape, np.nan, np.float32)


def call(function, first=ffi.NULL, *rest, **fields):
    """Calls kiln_f32_<function>(first, &fields, rest...); calls.py says what a field may be."""
    succeed(entry(function)(first, struct_for(function, **fields), *rest))


def run(function, shape, handle=ffi.NULL, **fields):
    output = blank(shape)
    succeed(bind(function, handle, output=output, **fields)())
    return output


def run_layer(name, desc, shape, **args):
    return run(f"{name}_run", shape, create(name, **desc), **args)


def onnx(operator, *inputs, **attributes):
    """ONNX Runtime's answer; graphs.py says what an input may be."""
    return evaluate(Node(operator, *inputs, **attributes))


def laid_out(planar, layout):
    return np.ascontiguousarray(planar if layout == "NCHW" else np.moveaxis(planar, 1, -1))


def assert_close(got, answer, bound=1e-5):
    np.testing.assert_allclose(
        got, answer, rtol=0, atol=bound * max(np.abs(answer).max(initial=0), 1)
    )


def window_fields(kernel, strides, dilations, pads):
    pairs = {"kernel": kernel, "stride": strides, "dilation": dilations}
    axes = list(enumerate(["height", "width"]))
    fields = {f"{name}_{axis}": pair[i] for name, pair in pairs.items() for i, axis in axes}
    return fields | dict(zip(["pad_top", "pad_left", "pad_bottom", "pad_right"], pads, strict=True))


def draw_image_size(draw, kernel, dilations):
    return [(k - 1) * d + draw.size(1, 20) for k, d in zip(kernel, dilations, strict=True)]
