"""Seeded random graphs, of the operators that the plug-in takes and a few that it does not.

A graph is grown on two feeds at once, with other batches and sizes. Each new piece is run in ONNX
Runtime, and is kept only if both feeds give tensors that are small, finite and tame.
"""

import numpy as np
from builder import Builder
from sessions import stock

PIECES = []


def piece(weight=1):
    return lambda function: PIECES.extend([function] * weight)


class RandomGraph(Builder):
    def __init__(self, seed):
        super().__init__(seed=seed)
        self.opset = self.one_of(9, 10, 11, 13, 17, 18, 21)
        channels, axes = self.one_of(1, 3, 4, 8, 12, 20), self.one_of(1, 2, 2, 2)
        is_dynamic = self.chance(0.6)
        shapes = [(self.size(1, 2), channels, *self.sizes(axes, 4, 12)) for _ in range(2)]
        shapes = shapes if is_dynamic else shapes[:1] * 2
        stated = ["n", channels, "h", "w"][: 2 + axes] if is_dynamic else shapes[0]
        self.input("x", stated if self.chance(0.9) else None)
        self.feeds = [{"x": self.floats(*shape)} for shape in shapes]
        self.values = {"x": [feed["x"] for feed in self.feeds]}
        for _ in range(self.size(3, 18)):
            self.grow(self.one_of(*PIECES))

    def size(self, low, high):
        return int(self.random.integers(low, high + 1))

    def sizes(self, count, low, high):
        return [self.size(low, high) for _ in range(count)]

    def one_of(self, *choices):
        return choices[self.size(0, len(choices) - 1)]

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, name):
        """Sizes that differ between the feeds are None."""
        first, second = (array.shape for array in self.values[name])
        return [a if a == b else None for a, b in zip(first, second, strict=True)]

    def recent(self):
        names = list(self.values)
        return names[-1] if self.chance(0.7) else self.one_of(*names)

    def partner(self, x, fits):
        """An earlier value for which fits(its shape, x's shape) holds on both feeds."""
        pairs = {
            name: zip(arrays, self.values[x], strict=True) for name, arrays in self.values.items()
        }
        names = [name for name in pairs if all(fits(a.shape, b.shape) for a, b in pairs[name])]
        return self.one_of(*names)

    def grow(self, function):
        nodes, constants = len(self.nodes), len(self.constants)
        try:
            x = self.recent()
            made = function(self, x, self.shape(x))
            self.values |= self.evaluate(
                [made] if isinstance(made, str) else made, nodes, constants
            )
        except Exception:  # the piece does not fit this tensor or this opset
            del self.nodes[nodes:], self.constants[constants:]

    def evaluate(self, names, nodes, constants):
        part = Builder(self.opset)
        part.nodes, part.constants = self.nodes[nodes:], self.constants[constants:]
        read = {name for node in part.nodes for name in node.input} & self.values.keys()
        for name in read:
            part.input(name, self.shape(name))
        session = stock(part.model(*names))
        results = [session.run(None, {name: self.values[name][i] for name in read}) for i in (0, 1)]
        for first, second in zip(*results, strict=True):
            assert 0 < first.ndim == second.ndim < 7
            assert all(0 < a.size < 20000 and 0.01 < np.abs(a).max() < 30 for a in (first, second))
        return dict(zip(names, zip(*results, strict=True), strict=True))

    def finished(self):
        read = {name for node in self.nodes for name in node.input}
        names = [name for name in self.values if name != "x"]
        outputs = [name for name in names if name not in read or self.chance(0.1)]
        return self.model(*outputs or [self.Relu("x")])


def window(g, axes, kernel):
    attributes = {"strides": [g.one_of(1, 1, 1, 2) for _ in range(axes)]}
    if g.chance(0.15):
        return attributes | {"auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER", "VALID")}
    same = g.chance(0.7)
    return attributes | {"pads": [k // 2 if same else g.size(0, k - 1) for k in kernel * 2]}


@piece(10)
def conv(g, x, shape):
    channels, axes = shape[1], len(shape) - 2
    kernel = [g.one_of(1, 1, 3, 3, 5)] * axes if g.chance(0.8) else g.sizes(axes, 1, 4)
    group = g.one_of(1, 1, 1, channels, 2)
    outputs = g.one_of(channels, channels, group * g.size(1, 10))
    bias = [g.floats(outputs)] if g.chance(0.7) else []
    attributes = window(g, axes, kernel) | {"group": group}
    if "pads" in attributes and g.chance(0.2):
        attributes["dilations"] = g.sizes(axes, 1, 2)
    if "pads" in attributes and g.chance(0.15):
        attributes["output_padding"] = [g.size(0, each - 1) for each in attributes["strides"]]
        weights = g.weights(channels, outputs // group, *kernel)
        return g.ConvTranspose(x, weights, *bias, **attributes)
    return g.Conv(x, g.weights(outputs, channels // group, *kernel), *bias, **attributes)


@piece(2)
def pool(g, x, shape):
    kernel = g.sizes(len(shape) - 2, 2, 3)
    attributes = window(g, len(kernel), kernel) | {"kernel_shape": kernel}
    if g.chance(0.5):
        return g.MaxPool(x, **attributes | ({"ceil_mode": 1} if g.chance(0.3) else {}))
    return g.AveragePool(x, count_include_pad=g.size(0, 1), **attributes)


@piece(6)
def activation(g, x, shape):
    return g.one_of(
        lambda: g.node(g.one_of("Relu", "Sigmoid", "Tanh", "Erf", "Neg", "HardSwish", "Gelu"), x),
        lambda: g.node(g.one_of("LeakyRelu", "HardSigmoid"), x, alpha=0.3),
        lambda: g.Clip(x, -0.5, 0.7) if g.opset > 10 else g.Clip(x, min=-0.5, max=0.7),
        lambda: g.Mul(x, g.Sigmoid(x)),
        lambda: g.Mul(g.HardSigmoid(x, alpha=g.one_of(1 / 6, 0.2)), x),
        lambda: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
        lambda: g.Mul(g.Mul(x, 0.5), g.Add(g.Erf(g.Div(x, g.one_of(2**0.5, 1.5))), 1.0)),
        lambda: g.Sqrt(g.Add(g.Pow(x, 2.0), 1.0)),
    )()


@piece(4)
def with_constant(g, x, shape):
    sizes = [size if size and g.chance(0.4) else 1 for size in shape][g.size(0, len(shape)) :]
    sizes = g.one_of(sizes, sizes, [shape[1]] + [1] * (len(shape) - 2), [1] * (len(shape) + 1))
    operator = g.one_of("Add", "Add", "Mul", "Mul", "Sub", "Div", "PRelu", "Max")
    constant = g.floats(*sizes) + np.float32(2 * (operator == "Div"))
    if operator == "PRelu":  # whose slope must not add axes
        return g.PRelu(x, constant.reshape(sizes[-len(shape) :]))
    return g.node(operator, *(x, constant)[:: 1 if operator == "Div" else g.one_of(1, 1, -1)])


def broadcastable(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


@piece(6)
def with_partner(g, x, shape):
    operands = [x, g.partner(x, broadcastable)][:: g.one_of(1, -1)]
    return g.node(g.one_of("Add", "Add", "Add", "Mul", "Sub", "Min", "Sum"), *operands)


@piece()
def squeeze_and_excite(g, x, shape):
    pooled = g.node(g.one_of("GlobalAveragePool", "GlobalMaxPool"), x)
    gate = g.Conv(pooled, g.weights(shape[1], shape[1], *[1] * (len(shape) - 2)))
    return g.one_of(
        lambda: g.Mul(x, g.Sigmoid(gate)),
        lambda: g.Add(x, g.Mul(g.HardSigmoid(gate), x)),
        lambda: g.Relu(g.Add(gate, x)),
    )()


@piece(5)
def concat(g, x, shape):
    axis = g.one_of(1, 1, g.size(0, len(shape) - 1))
    others = lambda each: each[:axis] + each[axis + 1 :]  # noqa: E731
    fits = lambda a, b: len(a) == len(b) and others(a) == others(b)  # noqa: E731
    parts = [x] + [g.partner(x, fits) for _ in range(g.size(1, 3))]
    return g.Concat(*parts[:: g.one_of(1, -1)], axis=axis)


@piece(2)
def split(g, x, shape):
    axis = g.one_of(1, g.size(0, len(shape) - 1))
    first = g.size(1, shape[axis] - 1)
    parts = g.listed("Split", x, 13, outputs=2, split=[first, shape[axis] - first], axis=axis)
    return parts if g.chance(0.5) else [*parts, g.Concat(*parts, g.Tanh(parts[1]), axis=axis)]


@piece(2)
def slice_axis(g, x, shape):
    step = g.one_of(1, 1, 2, -1, -2) if g.opset > 9 else 1
    start, end = (g.size(0, 2), g.one_of(-1, 99))[:: 1 if step > 0 else -1]
    steps = {"steps": [step]} if g.opset > 9 else {}
    axes = [g.size(0, len(shape) - 1)]
    return g.listed("Slice", x, 10, starts=[start], ends=[end], axes=axes, **steps)


@piece(2)
def pad(g, x, shape):
    mode = g.one_of("constant", "constant", "edge", "reflect")
    first_axis, least = g.one_of(0, 2, 2), g.one_of(0, 0, -1)
    pads = [g.size(least, 2) * (i % len(shape) >= first_axis) for i in range(2 * len(shape))]
    return g.listed("Pad", x, 11, pads=pads, mode=mode)


@piece(3)
def rearrange(g, x, shape):
    rank, axis = len(shape), g.size(0, len(shape) - 1)
    return g.one_of(
        lambda: g.Transpose(x, perm=g.random.permutation(rank).tolist()),
        lambda: g.Transpose(x, perm=[0, *range(2, rank), 1]),
        lambda: g.Flatten(x, axis=axis),
        lambda: g.Reshape(x, [0] * axis + [-1]),
        lambda: g.Reshape(x, [0] * axis + [2, -1]),
        lambda: g.listed("Unsqueeze", x, 13, axes=[axis]),
        lambda: g.listed("Squeeze", x, 13, axes=[axis]),
        lambda: g.Gather(x, -1, axis=axis),
        lambda: g.Expand(x, [2] + [1] * rank),
    )()


@piece()
def shuffle_channels(g, x, shape):
    sizes = g.Shape(x)
    batch = g.Gather(sizes, [0])
    pixels = g.listed("Slice", sizes, 10, starts=[2], ends=[9])
    half = g.Div(g.Gather(sizes, [1]), [2])
    grouped = g.Reshape(x, g.Concat(batch, [2], half, pixels, axis=0))
    return g.Reshape(g.Transpose(grouped, perm=[0, 2, 1, *range(3, len(shape) + 1)]), sizes)


@piece(2)
def resize(g, x, shape):
    scales = [1.0, 1.0] + [g.one_of(2.0, 2.0, 1.0, 0.5, 1.5) for _ in shape[2:]]
    mode = g.one_of("nearest", "linear")
    if g.opset < 11:
        return g.node("Upsample" if g.opset < 10 else "Resize", x, scales, mode=mode)
    modes = {
        "mode": mode,
        "coordinate_transformation_mode": g.one_of(
            "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
        ),
        "nearest_mode": g.one_of("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    nothing = np.zeros(0, np.float32)
    if g.chance(0.7):
        return g.Resize(x, nothing, scales, **modes)
    sizes = g.Concat(g.Slice(g.Shape(x), [0], [2]), g.sizes(len(shape) - 2, 1, 12), axis=0)
    return g.Resize(x, nothing, nothing, sizes, **modes)


@piece(3)
def normalise(g, x, shape):
    channels, row = shape[1] or 1, shape[-1] or 1
    positive = g.floats(channels) + np.float32(1.5)
    centred = lambda axis: g.Sub(x, g.listed("ReduceMean", x, 18, axes=[axis]))  # noqa: E731

    def spelled_out(axis):
        d = centred(axis) if g.chance(0.7) else x
        variance = g.listed("ReduceMean", g.Pow(d, 2.0), 18, axes=[axis])
        y = g.Div(d, g.Sqrt(g.Add(variance, 0.1)))
        return g.Add(g.Mul(y, g.floats(row)), g.floats(row))

    return g.one_of(
        lambda: g.BatchNormalization(x, *g.floats(3, channels), positive),
        lambda: g.BatchNormalization(x, *g.floats(3, channels), positive),
        lambda: g.InstanceNormalization(x, *g.floats(2, channels), epsilon=0.1),
        lambda: g.LayerNormalization(x, *g.floats(2, row), epsilon=0.1),
        lambda: spelled_out(g.one_of(len(shape) - 1, -1, 1)),
        lambda: g.Softmax(x, axis=g.size(0, len(shape) - 1)),
    )()


@piece()
def reduce(g, x, shape):
    operator = g.one_of("ReduceMean", "ReduceSum", "ReduceMax")
    axes = sorted(set(g.sizes(2, 0, len(shape) - 1)))
    since = 13 if operator == "ReduceSum" else 18
    return g.listed(operator, x, since, axes=axes, keepdims=g.size(0, 1))


@piece(3)
def product(g, x, shape):
    rank, columns = len(shape), g.size(1, 20)
    flipped = [*range(rank - 2), rank - 1, rank - 2]
    if g.chance(0.3):
        return g.Mul(g.MatMul(x, g.Transpose(x, perm=flipped)), 0.25)
    if rank > 2:
        return g.MatMul(x, g.weights(columns, shape[-1]).T)
    flip_a, flip_b = g.size(0, 1), g.size(0, 1)
    weights = g.weights(columns, shape[1 - flip_a])
    weights, bias = weights if flip_b else weights.T, g.floats(*g.one_of([columns], [1, 1], []))
    factors = {"alpha": g.one_of(1.0, 0.5), "beta": g.one_of(1.0, -2.0)}
    return g.Gemm(x, weights, bias, transA=flip_a, transB=flip_b, **factors)


@piece(2)
def foreign(g, x, shape):
    return g.node(g.one_of("Softsign", "Sin", "Abs"), x)
