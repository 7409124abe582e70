"""Random models in QDQ form. Every scale is a power of two, so floats compute them exactly."""

import numpy as np
from builder import Builder


class QuantisedGraph(Builder):
    """Its tensors are [n, 8, h, w], and each is the output of a DequantizeLinear."""

    CHANNELS = 8

    def __init__(self, seed, most_steps=8):
        super().__init__(opset=19, seed=seed)
        self.kinds = [[np.int8], [np.uint8], [np.int8, np.uint8]][seed % 3]
        self.scales = {}
        self.tensors = [self.rounded(self.input("x", ["n", self.CHANNELS, "h", "w"]), 1 / 64)]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("with_")]
        for _ in range(min(self.pick(range(1, 9)), most_steps)):
            made = self.pick([*steps, self.with_conv, self.with_conv])(self.tensor())
            self.tensors.append(self.rounded(made))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def tensor(self):
        return self.pick(self.tensors[-3:])

    def bytes(self, kind, shape=()):
        limits = np.iinfo(kind)
        return self.random.integers(limits.min, limits.max, shape, kind, endpoint=True)

    def rounded(self, x, scale=None):
        scale = scale or self.pick([1 / 16, 1 / 32])
        kind = self.pick(self.kinds)
        zero = kind(self.bytes(kind) // 4 + (96 if kind == np.uint8 else 0))
        result = self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)
        self.scales[result] = scale
        return result

    def parameters(self, x, shape, axis, channels):
        """Weights, and perhaps a bias."""
        kind, length = self.pick([np.int8, np.int8, np.uint8]), self.pick([(), (shape[axis],)])
        scales = np.float32(2.0 ** self.random.integers(-10, -7, length))
        zeros = self.bytes(kind, length) if kind == np.uint8 else np.zeros(length, kind)
        weights = self.DequantizeLinear(self.bytes(kind, shape), scales, zeros, axis=axis)
        units = np.resize(scales, channels) * np.float32(self.scales[x] * self.pick([1, 1, 2]))
        sums = self.random.integers(-9999, 9999, channels, np.int32)
        bias = [self.DequantizeLinear(sums, units, axis=0)], [sums.astype(np.float32) * units], []
        return weights, *self.pick(bias)

    def clamped(self, x):
        return self.pick([lambda x: x, self.Relu, lambda x: self.Clip(x, -0.7, 1.3)])(x)

    def with_conv(self, x):
        kernel, group = self.pick([1, 3, 5]), self.pick([1, 1, 2, self.CHANNELS])
        shape = self.CHANNELS, self.CHANNELS // group, kernel, kernel
        padding = self.pick([{"pads": [kernel // 2] * 4}, {"auto_pad": "SAME_UPPER"}])
        parameters = self.parameters(x, shape, 0, self.CHANNELS)
        return self.clamped(self.Conv(x, *parameters, group=group, **padding))

    def with_transposed_conv(self, x):
        group = self.pick([1, 2])
        shape = self.CHANNELS, self.CHANNELS // group, 2, 2
        parameters = self.parameters(x, shape, 1, self.CHANNELS)
        y = self.rounded(self.ConvTranspose(x, *parameters, group=group, strides=[2, 2]))
        pool = self.pick([self.MaxPool, self.AveragePool])
        return pool(y, kernel_shape=[2, 2], strides=[2, 2])

    def with_matmul(self, x):
        rows = self.rounded(self.Transpose(x, perm=[0, 2, 3, 1]), self.scales[x])
        weights, *bias = self.parameters(rows, [self.CHANNELS] * 2, 1, self.CHANNELS)
        y = self.MatMul(rows, weights)
        return self.Transpose(self.Add(y, *bias) if bias else y, perm=[0, 3, 1, 2])

    def with_attention(self, x):
        scores = self.rounded(self.MatMul(x, self.Transpose(self.tensor(), perm=[0, 1, 3, 2])), 0.5)
        return self.MatMul(scores, self.tensor())

    def with_binary(self, x):
        constant = self.bytes(np.int8, self.pick([(), (self.CHANNELS, 1, 1)]))
        other = self.pick([self.tensor(), self.tensor(), self.DequantizeLinear(constant, 1 / 64)])
        return self.clamped(self.pick([self.Add, self.Sub, self.Mul])(x, other))

    def with_residual(self, x):
        y = self.rounded(self.with_conv(x))
        y = self.pick([lambda y: y, lambda y: self.rounded(self.with_gate(y))])(y)
        pixel = self.rounded(self.Slice(x, [0, 0], [1, 1], [2, 3]))
        sides = [y, self.pick([x, x, pixel])][:: self.pick([1, -1])]
        return self.clamped(self.Add(*sides))

    def with_gate(self, x):
        gate = self.rounded(self.HardSigmoid(x, alpha=0.25), 1 / 64)
        return self.pick([lambda: self.Mul(gate, x), lambda: self.LeakyRelu(x, alpha=0.125)])()

    def with_excitation(self, x):
        corner = self.rounded(self.Slice(x, [0, 0], [2, 2], [2, 3]), self.scales[x])
        mean = self.pick([self.GlobalAveragePool, lambda x: self.ReduceMean(x, [-1, -2])])(corner)
        return self.Mul(x, self.rounded(mean))

    def with_shuffle(self, x):
        first, second = self.Split(x, axis=1, num_outputs=2, outputs=2)
        return self.Concat(self.rounded(self.Neg(second)), first, axis=1)

    def with_resize(self, x):
        mode = self.pick(["nearest", "linear"])
        larger = self.Resize(x, "", [1.0, 1.0, 2.0, 2.0], mode=mode)
        larger = self.rounded(larger, self.scales[x])
        return self.Slice(larger, [1, 1], [999, 999], [2, 3], [2, 2])

    def with_padding(self, x):
        padded = self.rounded(self.Pad(x, [0, 0, 1, 0, 0, 0, 1, 2], 0.3), self.scales[x])
        return self.MaxPool(padded, kernel_shape=[3, 3])

    def finished(self):
        return self.model(*dict.fromkeys([self.tensors[-1], self.pick(self.tensors)]))

    def feeds(self):
        sizes = [(1, 2, 3), (2, 7, 9)]
        return [{"x": self.floats(n, self.CHANNELS, h, w) * np.float32(2)} for n, h, w in sizes]
